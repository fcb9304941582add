_target_: graphsiege.data.npz.PublicNpz
file: citeseer.npz
split_file: citeseer_prognn_splits.json
