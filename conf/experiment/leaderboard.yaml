# @package _global_
defaults:
  - common/sweep
  - common/prognn
  - _self_

runs: 3

experiment:
  name: leaderboard
  title: "Leaderboard: each defender against its strongest attack"
  grids:
    - &poisoning
      dataset: [cora, citeseer, actor]
      mode: poisoning
      attacker: auto
      rate.value: [0.15, 0.1, 0.05]
      defender: [edge_free, mlp, gcn, gat, graphsage, gprgnn, grand, jaccard, svd, rgcn, simpgcn, prognn, gnnguard,
        soft_median, stable, rung, gnat, gnat_plus]
    # A model that trained on the test nodes' clean edges could pass evasion by remembering them.
    # It is attacked alone, since flips that must fool several runs at once do less harm.
    - {<<: *poisoning, mode: evasion, inductive: true, runs: 1}
  tables:
    - {name: leaderboard, title: "Leaderboard, test {metric} (%)", kind: leaderboard, baseline: edge_free}
    - {name: cells, title: "Test {metric} (%)", rows: [defender], columns: [attacker]}
  figures:
    - {name: leaderboard, title: "Test {metric} in the worst case up to each rate", kind: worst_case}
