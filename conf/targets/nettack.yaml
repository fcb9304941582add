_target_: graphsiege.pipeline.targets.Targets
