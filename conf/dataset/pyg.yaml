_target_: graphsiege.data.pyg.PygDataset
target: ??? # such as torch_geometric.datasets.Planetoid
name: null # such as Cora
root: null # null: a folder under data_dir
arguments: {}
