_target_: graphsiege.data.npz.PublicNpz
file: cora.npz
split_file: cora_prognn_splits.json
