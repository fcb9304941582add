_target_: graphsiege.attacks.rl.rl_s2v.RlS2v
episodes: 500
lr: 0.003
hidden: 64
