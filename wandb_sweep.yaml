# A W&B Sweep: `wandb sweep wandb_sweep.yaml`, then `wandb agent ID`. Each trial is one job, so never add -m.
program: run.py
project: graphsiege
method: grid
metric:
  name: val_score_mean
  goal: maximize
parameters:
  dataset:
    values: [cora, citeseer]
  attacker:
    values: [peega, metattack]
  defender:
    values: [gcn, gnat]
  rate:
    values: [0.05, 0.1]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - logger.mode=online
  - ${args_no_hyphens}
