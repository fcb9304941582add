_target_: graphsiege.attacks.white_box.WhiteBox
oracle: false
effort: 1.0
