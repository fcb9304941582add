_target_: graphsiege.data.npz.Heterophilous
file: tolokers.npz
