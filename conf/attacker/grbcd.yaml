_target_: graphsiege.attacks.rbcd.Grbcd
block_size: 250000
epochs: 125
nodes: all
