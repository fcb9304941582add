_target_: graphsiege.defenses.rgcn.Rgcn
