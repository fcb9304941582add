_target_: graphsiege.attacks.adaptive.attacker.Adaptive
round_share: 0.005
partners: 2560
temperature: 0.0
inner_steps: 100
refreshes: 4
