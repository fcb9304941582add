# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: fig7
  title: "Fig. 7: the attacker's reach, and depth"
  grids:
    - dataset: citeseer
      attacker: [peega, metattack]
      defender: gcn
      rate.value: 0.1
      constraints.controlled_share: &shares [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
    - {dataset: citeseer, attacker: peega, defender: gcn, rate.value: 0.1, attacker.depth: [1, 2, 3, 4], defender.layers: [1, 2, 3, 4]}
    - {dataset: citeseer, attacker: [none, metattack, minmax], defender: gcn, rate.value: 0.1, defender.layers: [1, 2, 3, 4]}
  tables:
    - {name: fig7a, title: "Fig. 7a, test {metric} (%)", rows: [constraints.controlled_share], columns: [attacker], where: &reach {constraints.controlled_share: *shares}}
    - {name: fig7b, title: "Fig. 7b, test {metric} (%)", where: &depth {constraints.controlled_share: null}}
  figures:
    - {name: fig7a, title: "Fig. 7a: the share of controlled nodes", x: constraints.controlled_share, series: [attacker], where: *reach}
    - {name: fig7b, title: "Fig. 7b: the depth of surrogate and victim", x: defender.layers, series: [attacker], where: *depth}
