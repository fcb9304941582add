_target_: graphsiege.attacks.gf_attack.GfAttack
