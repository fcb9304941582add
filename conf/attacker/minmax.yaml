_target_: graphsiege.attacks.minmax.MinMax
