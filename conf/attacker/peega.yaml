_target_: graphsiege.attacks.peega.Peega
