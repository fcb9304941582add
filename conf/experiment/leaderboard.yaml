# @package _global_
defaults:
  - common/sweep
  - common/prognn
  - _self_

experiment:
  name: leaderboard
  title: "Leaderboard: each defender against its strongest attack"
  grids:
    - dataset: [cora, citeseer, polblogs]
      rate.value: [0.25, 0.1, 0.05]
      attacker: [none, random, dice, pgd, minmax, gf_attack, prbcd, grbcd, metattack, peega, cluster_meta, adaptive]
      defender: [mlp, gcn, gat, jaccard, svd, rgcn, simpgcn, prognn, gnnguard, soft_median, stable, gnat, gnat_plus]
  slow:
    - {defender: [prognn, soft_median, stable]}
  tables:
    - {name: leaderboard, title: "Leaderboard, test accuracy (%)", kind: leaderboard, baseline: mlp}
    - {name: cells, title: "Test accuracy (%)"}
