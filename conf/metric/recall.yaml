_target_: graphsiege.metrics.recall.Recall
