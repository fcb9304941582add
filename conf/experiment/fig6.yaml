# @package _global_
defaults:
  - common/sweep
  - common/prognn
  - _self_

experiment:
  name: fig6
  title: "Fig. 6: accuracy against the rate"
  grids:
    - dataset: [cora, citeseer, polblogs]
      attacker: [peega, metattack]
      # Largest first, so that the smaller attacks are prefixes of a stored one.
      rate.value: [0.2, 0.15, 0.1, 0.05, 0]
      defender: [gcn, prognn, gnat]
  figures:
    - {name: fig6, title: "Fig. 6: {metric} against the rate"}
