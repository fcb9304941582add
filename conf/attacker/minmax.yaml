_target_: graphsiege.attacks.minmax.MinMax
loss: ce
nodes: train
epochs: 200
step_size: null
draws: 20
inner_steps: 1
inner_lr: 0.01
