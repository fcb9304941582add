_target_: graphsiege.defenses.soft_median.SoftMedian
