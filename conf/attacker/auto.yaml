_target_: graphsiege.attacks.auto.Auto
oracle: true
effort: 1.0
