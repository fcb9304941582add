_target_: graphsiege.attacks.white_box.WhiteBox
