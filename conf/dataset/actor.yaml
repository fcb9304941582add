_target_: graphsiege.data.npz.Heterophilous
file: actor.npz
