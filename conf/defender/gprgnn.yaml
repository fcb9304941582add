_target_: graphsiege.defenses.gprgnn.GprGnn
