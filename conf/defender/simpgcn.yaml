_target_: graphsiege.defenses.simpgcn.SimPGcn
