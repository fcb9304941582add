# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: fig3
  title: "Fig. 3: similarity of the classes' neighbourhoods"
  grids:
    - {dataset: cora, attacker: metattack, defender: gcn, rate.value: [0, 0.5, 1, 5]}
  slow:
    - {rate.value: 5}
  figures:
    - name: fig3
      title: "Fig. 3: cross-label neighbourhood similarity under Metattack"
      kind: heatmap
      series: [attacker]
      values: [label_similarity]
