_target_: graphsiege.attacks.rl.rewatt.ReWatt
episodes: 150
lr: 0.01
hidden: 64
rounds: 4
