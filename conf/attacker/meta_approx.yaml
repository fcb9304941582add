_target_: graphsiege.attacks.meta_approx.MetaApprox
