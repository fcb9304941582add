_target_: graphsiege.metrics.roc_auc.RocAuc
