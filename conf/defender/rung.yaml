_target_: graphsiege.defenses.rung.Rung
