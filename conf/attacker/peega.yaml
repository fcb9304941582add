_target_: graphsiege.attacks.peega.Peega
lam: 0.02
p: auto
depth: 2
nodes: train
sample_share: 0.1
flip: auto
beta: 1.0
