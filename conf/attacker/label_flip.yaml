_target_: graphsiege.attacks.label_flip.LabelFlip
