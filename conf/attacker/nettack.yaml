_target_: graphsiege.attacks.nettack.Nettack
edges: true
features: false
influencers: null
oracle: false
doubt: 0.2
degree_test: true
co_occurrence_test: true
