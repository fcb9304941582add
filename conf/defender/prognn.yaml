_target_: graphsiege.defenses.prognn.ProGnn
