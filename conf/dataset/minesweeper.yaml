_target_: graphsiege.data.npz.Heterophilous
file: minesweeper.npz
