_target_: graphsiege.attacks.shift.Shift
