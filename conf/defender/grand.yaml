_target_: graphsiege.defenses.grand.Grand
