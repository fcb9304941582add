_target_: graphsiege.attacks.rl.rl_s2v.RlS2v
