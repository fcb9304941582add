_target_: graphsiege.metrics.auto.AutoMetric
