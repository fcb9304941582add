accelerator: auto
gpu_index: 0 # or `spread`: the job's number modulo the number of GPUs
threads: null # null: PyTorch's choice
