_target_: graphsiege.pipeline.targets.Targets
select: nettack
budget: null # flips per target; null: the attacker's default, for most the target's degree
access: null # direct, neighbours or any; null: the attacker's default
