_target_: graphsiege.attacks.adaptive.attacker.Adaptive
