_target_: graphsiege.attacks.inject.Inject
