# @package _global_
defaults:
  - common/sweep
  - override /defender: gcn
  - _self_

runs: 5

audit:
  rates: [0.02, 0.05, 0.1, 0.2]
  points: 5.0
  min_edits: null # exit with code 3 if fewer edits are found to cost that many points
  seconds_per_attack: 45.0

experiment:
  name: audit
  title: Audit
  planner: graphsiege.cli.audit.plan_jobs
