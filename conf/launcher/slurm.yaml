# @package _global_
# One SLURM array task for each job. The output, data and cache folders must be shared between the nodes.
defaults:
  - override /hydra/launcher: submitit_slurm

trainer:
  threads: 2
hydra:
  launcher:
    partition: null
    timeout_min: 240
    cpus_per_task: ${trainer.threads}
    mem_gb: 8
    gres: null # gpu:1 for a GPU
    array_parallelism: 64
