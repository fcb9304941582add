_target_: graphsiege.attacks.nettack.Nettack
