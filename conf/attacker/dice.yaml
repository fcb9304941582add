_target_: graphsiege.attacks.dice.Dice
oracle: false
