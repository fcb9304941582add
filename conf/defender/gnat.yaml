_target_: graphsiege.defenses.gnat.Gnat
