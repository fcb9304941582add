# The authors' settings for attacked graphs; `simpgcn` has DeepRobust's.
defaults: [simpgcn, _self_]

hidden: 128
lam: 0.1
gamma: 0.01
relu: true
select: accuracy
