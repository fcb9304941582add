# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: table1
  title: "Table I: ten attackers, each in its own setting"
  grids:
    - {dataset: cora, defender: gcn, attacker: [none, pgd, minmax, metattack, rewatt, rwcs, infmax, peega]}
    - {dataset: cora, defender: gcn, attacker: [none, nettack, rl_s2v, gf_attack], targets: nettack}
  tables:
    - {name: table1, title: "Table I, threat models and the {metric} (%) of a GCN", kind: threats}
