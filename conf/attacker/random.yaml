_target_: graphsiege.attacks.random.RandomFlips
