_target_: graphsiege.defenses.gcn.Gcn
