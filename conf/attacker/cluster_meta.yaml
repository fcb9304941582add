_target_: graphsiege.attacks.cluster_meta.ClusterMeta
nodes: train
sample_share: 0.1
round_share: 0.03
partners: 2560
temperature: 0.0
clusters:
- 4
- 6
- 8
- 10
inner_steps: 100
extra: 0
