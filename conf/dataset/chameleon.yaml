_target_: graphsiege.data.npz.Heterophilous
file: chameleon_filtered.npz
directed_file: chameleon_filtered_directed.npz
