_target_: graphsiege.attacks.precomputed.Precomputed
path: ???
