# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: table7
  title: "Table VII: the time of the attacks"
  grids:
    - {dataset: [cora, citeseer, polblogs], attacker: [pgd, minmax, metattack, gf_attack, peega], defender: gcn, rate.value: 0.1}
  tables:
    - {name: table7, title: "Table VII, seconds (the paper's are on a GPU)", columns: [dataset], values: [attack_seconds]}
