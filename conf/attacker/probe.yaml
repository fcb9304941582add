_target_: graphsiege.attacks.probe.Probe
oracle: false
effort: 1.0
