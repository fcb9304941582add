_target_: graphsiege.metrics.macro_f1.MacroF1
