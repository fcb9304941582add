_target_: graphsiege.attacks.peega_parallel.PeegaParallel
