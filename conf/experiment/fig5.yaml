# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: fig5
  title: "Fig. 5: PEEGA's edge and feature flips"
  grids:
    - {dataset: cora, attacker: peega, defender: gcn, rate.value: 0.1, attacker.flip: [features, edges, both]}
    - dataset: cora
      attacker: peega
      defender: [gcn, gnat]
      rate.value: 0.1
      attacker.flip: both
      attacker.beta: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
  tables:
    - {name: fig5, title: "Fig. 5, test {metric} (%)"}
  figures:
    - name: fig5a
      title: "Fig. 5a: features alone (FP), edges alone (TM) and both (TM+FP)"
      kind: bars
      x: attacker.flip
      series: [defender]
      where: {attacker.beta: 1.0, defender: gcn}
    - {name: fig5b, title: "Fig. 5b: {metric} against the cost of a feature flip", x: attacker.beta, series: [defender], where: {attacker.flip: both}}
    - name: fig5b_flips
      title: "Fig. 5b: flips against the cost of a feature flip"
      x: attacker.beta
      series: []
      values: [edge_flips, feature_flips]
      where: {attacker.flip: both, defender: gcn}
