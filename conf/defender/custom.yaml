# Your own nn.Module: defender.model._target_=my_models.Net +defender.model.hidden=32
_target_: graphsiege.defenses.custom.Custom
model:
  _target_: ???
  _partial_: true
size_arguments: [in_channels, out_channels]
optimizer: null # or {_target_: torch.optim.SGD, _partial_: true, lr: 0.1}
gnat: false # true runs the module on GNAT's views
edge_weight: false
views: null
merge: false
k_t: 2
k_f: 15
k_e: 10
max_reach: null
neighbour_search: exact
lr: 0.01
weight_decay: 0.0005
epochs: 200
patience: null
select: either
