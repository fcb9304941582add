_target_: graphsiege.defenses.gat.Gat
