_target_: graphsiege.defenses.gnnguard.GnnGuard
