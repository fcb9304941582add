_target_: graphsiege.attacks.rl.rewatt.ReWatt
episodes: 400
lr: 0.01
hidden: 64
rounds: 4
