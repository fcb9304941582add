import shutil

import pytest
import torch
from torch_geometric.data import Data

from graphsiege.data.pyg import PygDataset, from_pyg
from graphsiege.errors import InputError


def test_planetoid_keeps_its_nodes_and_masks(public_data, tmp_path):
    shutil.copytree(public_data("planetoid/Cora/raw") / "planetoid/Cora/raw", tmp_path / "planetoid/Cora/raw")
    dataset = PygDataset(target="torch_geometric.datasets.Planetoid", name="Cora").load(tmp_path)
    assert (dataset.graph.num_nodes, dataset.graph.num_edges) == (2708, 5278)
    assert (len(dataset.split.train), len(dataset.split.val), len(dataset.split.test)) == (140, 500, 1000)


def test_a_set_with_only_a_training_mask():
    dataset = PygDataset(target="torch_geometric.datasets.KarateClub").load()
    assert (len(dataset.split.train), len(dataset.split.val), len(dataset.split.test)) == (4, 4, 26)


def test_sparse_and_dense_features_are_one_graph(small):
    graph = small.graph
    dense, sparse = (
        from_pyg(Data(x, graph.edge_index, y=small.labels)) for x in (graph.x.dense, graph.x.dense.to_sparse())
    )
    assert dense.identity == sparse.identity == small.identity


def test_columns_that_are_one_hot_already_are_fixed(small):
    x = small.graph.x.dense
    grouped = torch.cat([x[:, :5], torch.nn.functional.one_hot(torch.arange(150) % 3), x], 1)
    assert from_pyg(Data(grouped, small.graph.edge_index, y=small.labels)).fixed_features == (5, 6, 7)


def test_what_is_not_node_classification_is_refused():
    with pytest.raises(InputError, match="one label per node"):
        from_pyg(Data(torch.eye(3), torch.tensor([[0], [1]]), y=torch.tensor([1])))
    with pytest.raises(InputError, match="names no class"):
        PygDataset(target="torch_geometric.datasets.Planetiod").load()
