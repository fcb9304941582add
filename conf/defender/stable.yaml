_target_: graphsiege.defenses.stable.Stable
