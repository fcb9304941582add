# @package _global_
defaults:
  - common/sweep
  - common/prognn
  - _self_

experiment:
  name: table8
  title: "Table VIII: the time of the defenders"
  grids:
    - {dataset: [cora, citeseer, polblogs], attacker: none, defender: [gcn, gat, jaccard, svd, rgcn, prognn, simpgcn, gnat]}
  tables:
    - name: table8
      title: "Table VIII, seconds per run (the paper's are on a GPU)"
      rows: [defender]
      columns: [dataset]
      values: [seconds_per_run]
