_target_: graphsiege.attacks.cluster_meta.ClusterMeta
