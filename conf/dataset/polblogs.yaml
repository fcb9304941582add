_target_: graphsiege.data.npz.PublicNpz
file: polblogs.npz
split_file: polblogs_prognn_splits.json
