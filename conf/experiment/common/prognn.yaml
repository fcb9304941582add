# @package _global_
# Pro-GNN takes a minute for each run on a CPU, so it runs only when asked for.
# These are its authors' settings for attacked graphs.
experiment:
  slow:
    - {defender: prognn}
  settings:
    - when: {defender: prognn, dataset: citeseer}
      set: {defender.lam: 0.0001}
    - when: {defender: prognn, dataset: polblogs}
      set: {defender.alpha: 0.0001, defender.beta: 5.0, defender.lam: 0.0}
