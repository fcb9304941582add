_target_: graphsiege.attacks.probe.Probe
