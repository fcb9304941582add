_target_: graphsiege.data.npz.PublicNpz
file: cora_ml.npz
split_file: cora_ml_prognn_splits.json
