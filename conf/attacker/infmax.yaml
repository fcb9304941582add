_target_: graphsiege.attacks.infmax.InfMax
