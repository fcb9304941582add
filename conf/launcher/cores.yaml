# @package _global_
# Jobs side by side on one machine. Keep n_jobs times threads within the number of cores.
defaults:
  - override /hydra/launcher: joblib

trainer:
  threads: 1
hydra:
  launcher:
    n_jobs: 2
    batch_size: 1
