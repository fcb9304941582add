_target_: graphsiege.attacks.pgd.Pgd
loss: ce
nodes: train
epochs: 200
step_size: null
draws: 20
