_target_: graphsiege.defenses.gnat_plus.GnatPlus
