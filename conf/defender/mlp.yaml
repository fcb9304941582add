_target_: graphsiege.defenses.mlp.Mlp
