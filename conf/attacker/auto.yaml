_target_: graphsiege.attacks.auto.Auto
