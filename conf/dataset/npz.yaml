_target_: graphsiege.data.npz.Npz
path: ???
largest_component: null
