# Your own nn.Module: defender.model._target_=my_models.Net defender.model.hidden=32
_target_: graphsiege.defenses.custom.Custom
model:
  _target_: ???
  _partial_: true
