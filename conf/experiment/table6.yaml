# @package _global_
defaults:
  - common/sweep
  - common/prognn
  - _self_

experiment:
  name: table6
  title: "Table VI: attackers against defenders on Polblogs"
  grids:
    - dataset: polblogs
      attacker: [none, pgd, minmax, metattack, gf_attack, peega]
      defender: [gcn, gat, jaccard, svd, rgcn, prognn, simpgcn, gnat]
      rate.value: 0.1
  tables:
    - {name: table6, title: "Table VI, test {metric} (%)", where: {dataset: polblogs}}
