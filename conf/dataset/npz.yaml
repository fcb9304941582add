_target_: graphsiege.data.npz.Npz
path: ???
