# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: fig9
  title: "Fig. 9: GNAT's k_t, k_f and k_e"
  grids:
    - {dataset: citeseer, attacker: peega, defender: gnat, rate.value: 0.1, defender.views: [t, tfe], defender.k_t: [1, 2, 3, 4]}
    - {dataset: citeseer, attacker: peega, defender: gnat, rate.value: 0.1, defender.views: [f, tfe], defender.k_f: [5, 10, 15, 20, 30]}
    - {dataset: citeseer, attacker: peega, defender: gnat, rate.value: 0.1, defender.views: [e, tfe], defender.k_e: [5, 10, 15, 20, 30]}
  tables:
    - {name: fig9, title: "Fig. 9, test {metric} (%) after PEEGA", rows: [defender], columns: [dataset]}
  figures:
    - {name: fig9_k_t, title: "Fig. 9: hops of the topology view", x: defender.k_t, series: [defender], where: {defender.views: [t, tfe], defender.k_f: 15, defender.k_e: 10}}
    - {name: fig9_k_f, title: "Fig. 9: neighbours in the feature view", x: defender.k_f, series: [defender], where: {defender.views: [f, tfe], defender.k_t: 2, defender.k_e: 10}}
    - {name: fig9_k_e, title: "Fig. 9: self-loops of the ego view", x: defender.k_e, series: [defender], where: {defender.views: [e, tfe], defender.k_t: 2, defender.k_f: 15}}
