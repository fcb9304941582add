_target_: graphsiege.attacks.metattack.Metattack
