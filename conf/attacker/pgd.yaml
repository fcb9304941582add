_target_: graphsiege.attacks.pgd.Pgd
