_target_: graphsiege.attacks.rwcs.Rwcs
