# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: table9
  title: "Table IX: GNAT's views"
  grids:
    - {dataset: [cora, citeseer, polblogs], attacker: peega, defender: gnat, rate.value: 0.1, defender.merge: false, defender.views: [t, f, e, tf, te, fe, tfe]}
    - {dataset: [cora, citeseer, polblogs], attacker: peega, defender: gnat, rate.value: 0.1, defender.merge: true, defender.views: [tf, te, fe, tfe]}
  tables:
    - {name: table9, title: "Table IX, test {metric} (%) after PEEGA", rows: [defender], columns: [dataset]}
