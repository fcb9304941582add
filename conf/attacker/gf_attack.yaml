_target_: graphsiege.attacks.gf_attack.GfAttack
order: 2
eigenvalues: 128
degree_test: false
