_target_: graphsiege.metrics.accuracy.Accuracy
