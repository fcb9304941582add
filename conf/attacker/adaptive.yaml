_target_: graphsiege.attacks.adaptive.attacker.Adaptive
round_share: 0.05
partners: 2560
temperature: 0.0
revisions: 20
sharpness: 2.5
inner_steps: 100
