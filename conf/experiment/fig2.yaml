# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: fig2
  title: "Fig. 2: kinds of flips"
  grids:
    - {dataset: [cora, citeseer, polblogs], attacker: [pgd, minmax, metattack, gf_attack, peega], defender: gcn, rate.value: 0.1}
  tables:
    - name: fig2
      title: Fig. 2, edge flips by kind
      columns: []
      values: &kinds [flip_kinds.add_different, flip_kinds.add_same, flip_kinds.delete_different, flip_kinds.delete_same]
  figures:
    - {name: fig2, title: "Fig. 2: edge flips by kind", kind: bars, x: attacker, series: [], values: *kinds}
