# @package _global_
defaults:
  - common/sweep
  - common/prognn
  - _self_

experiment:
  name: table4
  title: "Table IV: attackers against defenders on Cora"
  grids:
    - dataset: cora
      attacker: [none, pgd, minmax, metattack, gf_attack, peega]
      defender: [gcn, gat, jaccard, svd, rgcn, prognn, simpgcn, gnat]
      rate.value: 0.1
  tables:
    - {name: table4, title: "Table IV, test {metric} (%)", where: {dataset: cora}}
