# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: fig8
  title: "Fig. 8: PEEGA's lam and p"
  # The paper's grid lists 0.05 between 0 and 0.01; we read 0.005. `auto` is its best p: 2, or 1 on Polblogs.
  grids:
    - {dataset: [cora, citeseer, polblogs], attacker: peega, defender: gcn, rate.value: 0.1, attacker.lam: [0.0, 0.005, 0.01, 0.015, 0.02, 0.025, 0.03]}
    - {dataset: [cora, citeseer, polblogs], attacker: peega, defender: gcn, rate.value: 0.1, attacker.p: [1, 2, 3]}
  tables:
    - {name: fig8, title: "Fig. 8, accuracy (%) of a GCN", columns: [], values: [val_accuracy, test_accuracy]}
  figures:
    - {name: fig8a, title: "Fig. 8a: the weight of the neighbours", x: attacker.lam, series: [defender], where: {attacker.p: auto}}
    - {name: fig8b, title: "Fig. 8b: the norm", x: attacker.p, series: [defender], where: {attacker.p: [1, 2, 3]}}
