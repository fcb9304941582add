# @package _global_
defaults:
  - common/sweep
  - _self_

experiment:
  name: table3
  title: "Table III: the data sets"
  grids:
    - {dataset: [cora, citeseer, polblogs], attacker: none, defender: gcn}
  tables:
    - name: table3
      title: Table III, sizes
      rows: [dataset]
      columns: []
      values: [nodes, edges, classes, train_nodes, val_nodes, test_nodes, features]
