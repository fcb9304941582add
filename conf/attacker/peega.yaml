_target_: graphsiege.attacks.peega.Peega
nodes: train
sample_share: 0.1
lam: 0.02
p: auto
depth: 2
flip: auto
beta: 1.0
