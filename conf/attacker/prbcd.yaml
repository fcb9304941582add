_target_: graphsiege.attacks.rbcd.Prbcd
block_size: 250000
epochs: 125
nodes: all
lr: 1000.0
