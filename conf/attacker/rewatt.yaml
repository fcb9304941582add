_target_: graphsiege.attacks.rl.rewatt.ReWatt
