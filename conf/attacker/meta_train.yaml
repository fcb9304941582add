defaults: [metattack, _self_]

lam: 1.0
