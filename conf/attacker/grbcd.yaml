_target_: graphsiege.attacks.rbcd.Grbcd
