# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: fig1
  title: "Fig. 1: homophily"
  grids:
    - {dataset: [cora, citeseer, polblogs, cora_ml, acm, blogcatalog, flickr, uai], attacker: none, defender: gcn, runs: 1}
  tables:
    - {name: fig1, title: "Fig. 1, edges within a class (%)", rows: [dataset], columns: [], values: [homophily]}
  figures:
    - {name: fig1, title: "Fig. 1: edges whose ends have the same label", kind: bars, x: dataset, series: [], values: [homophily]}
