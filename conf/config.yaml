defaults:
  - graphsiege_open_groups # lets a method take any setting of its class; see src/hydra_plugins
  - _self_
  - dataset: synthetic
  - attacker: peega
  - defender: gnat
  - cleaner: null
  - metric: auto
  - rate: null
  - targets: null
  - tuning: null
  - trainer: auto
  - logger: wandb
  - launcher: null
  - experiment: null
  - override hydra/sweeper: experiments
  - override hydra/help: graphsiege
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

mode: null # poisoning or evasion; null takes the mode of the attacker's own paper
rate:
  value: null # the budget as a share of the edges; null: 0.1, unless the budget comes from elsewhere
budget: null # a number of edits, in place of a rate
goal:
  hide: null # a class whose nodes the attacker wants to pass as another
inductive: false # true: the test nodes and their edges are absent during training
runs: 10
seed: 0
attack_seed: ${seed}
model_seed: ${seed}
split_seed: null # null: the data set's own split; a number: a stratified 10/10/80 draw

constraints:
  controlled_nodes: null # a list of node IDs, or a file of them
  controlled_class: null # the nodes with this label
  controlled_share: null
  add_only: false
  protected_edges: [] # a list of ID pairs, or a table of them
  max_per_node: null
  fixed_features: []

tuning:
  grid: {} # for the job's defender, such as {hidden: [16, 64]}
  grids: {} # by defender
  runs: null # for each point of the grid; null: as many as the job's

export: [] # any of predictions, graph, model, node_costs

data_dir: null # null: $GRAPHSIEGE_DATA_DIR, else the user's cache folder
cache_dir: null # null: $GRAPHSIEGE_CACHE_DIR, else the user's cache folder
cache: true

experiment:
  name: sweep
  title: Results
  grids: []
  settings: []
  slow: []
  include_slow: false
  tables: []
  figures: []

hydra:
  output_subdir: null # result.json holds the config
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}_${experiment.name}
  job:
    name: graphsiege
    chdir: false
