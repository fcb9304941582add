_target_: graphsiege.attacks.dice.Dice
