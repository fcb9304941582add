_target_: graphsiege.defenses.edge_free.EdgeFree
