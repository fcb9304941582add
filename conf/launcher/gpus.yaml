# @package _global_
# Jobs take the GPUs in turn. Set n_jobs to their number.
defaults:
  - override /hydra/launcher: joblib

trainer:
  accelerator: gpu
  gpu_index: spread
hydra:
  launcher:
    n_jobs: 2
    batch_size: 1
