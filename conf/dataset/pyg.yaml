_target_: graphsiege.data.pyg.PygDataset
target: ??? # such as torch_geometric.datasets.Planetoid
