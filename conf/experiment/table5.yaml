# @package _global_
defaults:
  - common/sweep
  - common/prognn
  - _self_

experiment:
  name: table5
  title: "Table V: attackers against defenders on Citeseer"
  grids:
    - dataset: citeseer
      attacker: [none, pgd, minmax, metattack, gf_attack, peega]
      defender: [gcn, gat, jaccard, svd, rgcn, prognn, simpgcn, gnat]
      rate.value: 0.1
  tables:
    - {name: table5, title: "Table V, test {metric} (%)", where: {dataset: citeseer}}
