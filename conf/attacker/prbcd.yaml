_target_: graphsiege.attacks.rbcd.Prbcd
