_target_: graphsiege.data.npz.Heterophilous
file: squirrel_filtered.npz
directed_file: squirrel_filtered_directed.npz
