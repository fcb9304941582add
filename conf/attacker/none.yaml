_target_: graphsiege.attacks.none.NoAttack
