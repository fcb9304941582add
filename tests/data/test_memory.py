import shutil
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Data, HeteroData, InMemoryDataset
from torch_geometric.transforms import ToSparseTensor

from graphsiege.data.memory import as_dataset, as_graph, with_changes
from graphsiege.data.pyg import PygDataset
from graphsiege.errors import InputError
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix


def test_planetoid_keeps_its_nodes_and_masks(public_data, tmp_path):
    shutil.copytree(public_data("planetoid/Cora/raw") / "planetoid/Cora/raw", tmp_path / "planetoid/Cora/raw")
    dataset = PygDataset(target="torch_geometric.datasets.Planetoid", name="Cora").load(tmp_path)
    assert (dataset.graph.num_nodes, dataset.graph.num_edges) == (2708, 5278)
    assert (len(dataset.split.train), len(dataset.split.val), len(dataset.split.test)) == (140, 500, 1000)


def test_a_set_with_only_a_training_mask():
    dataset = PygDataset(target="torch_geometric.datasets.KarateClub").load()
    assert (len(dataset.split.train), len(dataset.split.val), len(dataset.split.test)) == (4, 4, 26)


def in_collection(data):
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate([data])
    return dataset


def in_networkx(x, edge_index, y, kind=nx.Graph):
    graph = kind()
    graph.add_nodes_from((f"n{node}", {"x": x[node].tolist(), "y": int(y[node])}) for node in range(len(y)))
    graph.add_edges_from((f"n{a}", f"n{b}") for a, b in edge_index.T.tolist())
    return graph


def matrix(edge_index, size=150):
    return torch.sparse_coo_tensor(edge_index, torch.ones(edge_index.shape[1]), (size, size))


def scipy_matrix(edge_index):
    return sp.csr_matrix(matrix(edge_index).to_dense().numpy())


KINDS = {
    "Data": lambda x, edges, y: Data(x, edges, y=y),
    "sparse features, labels in a column": lambda x, edges, y: Data(x.to_sparse(), edges, y=y[:, None]),
    "adj_t": lambda x, edges, y: ToSparseTensor(layout=torch.sparse_csr)(Data(x, edges, y=y)),
    "PyG data set": lambda x, edges, y: in_collection(Data(x, edges, y=y)),
    "SciPy": lambda x, edges, y: (scipy_matrix(edges), sp.lil_matrix(x.numpy()), y.numpy()[:, None]),
    "torch, sparse": lambda x, edges, y: (matrix(edges), x.to_sparse_csr(), y),
    "torch, dense, in a list": lambda x, edges, y: [matrix(edges).to_dense(), x.requires_grad_(), y.float()],
    "one-hot labels": lambda x, edges, y: (scipy_matrix(edges).toarray(), x.numpy() > 0, np.eye(3)[y]),
    "labels in words": lambda x, edges, y: (scipy_matrix(edges), x.numpy(), [["a", "b", "c"][label] for label in y]),
    "NetworkX": in_networkx,
    "NetworkX, with direction and repeats": lambda x, edges, y: in_networkx(x, edges, y, nx.MultiDiGraph),
}


def same(first, second):
    return first.graph.fingerprint == second.graph.fingerprint and torch.equal(first.labels, second.labels)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_read_and_changed(small, kind):
    data = KINDS[kind](small.graph.x.dense.clone(), small.graph.edge_index, small.labels)
    dataset = as_dataset(data)
    assert same(dataset, small) and dataset.split.fingerprint == small.split.fingerprint

    x = torch.cat([small.graph.x.dense, torch.full((2, 45), 0.5)])
    x[3, 4] = 1 - x[3, 4]
    edges = torch.cat([small.graph.edges[5:], torch.tensor([[0, 150], [150, 151], [1, 149]])])
    labels = torch.cat([small.labels, torch.tensor([-1, -1])])
    labels[7] = (labels[7] + 1) % 3
    changed = replace(small, graph=Graph.build(edges, 152, SparseMatrix.from_dense(x)), labels=labels)
    result = with_changes(data, changed)
    assert type(result) is type(data) and same(as_dataset(result), changed)
    assert same(as_dataset(data), small)
    if isinstance(data, tuple):
        assert list(map(type, result)) == list(map(type, data))


def test_untouched_edges_keep_direction_order_and_attributes():
    index = torch.tensor([[3, 0, 1, 2, 1, 4, 3], [2, 1, 0, 2, 4, 5, 2]])
    weights, x = torch.arange(7.0), torch.rand(6, 2, dtype=torch.float64)
    more = {"edge_weight": weights, "train_mask": torch.arange(6) < 2, "val_idx": torch.tensor([2])}
    data = Data(x, index, torch.stack([weights, -weights], 1), torch.arange(6) % 2, **more)
    dataset = as_dataset(data)
    listed = dataset.graph.as_given().edge_list
    assert torch.equal(listed.index, index) and torch.equal(listed.weights, weights)
    result = with_changes(data, dataset.with_graph(dataset.graph.toggled(torch.tensor([[0, 1], [0, 5]]))))
    assert result.edge_index.tolist() == [[3, 2, 1, 4, 3, 0, 5], [2, 2, 4, 5, 2, 5, 0]]
    assert result.edge_weight.tolist() == [0, 3, 4, 5, 6, 3, 3] == (-result.edge_attr[:, 1]).tolist()
    assert result.x is x and result.y is data.y

    directed = as_dataset(data, directed=True)
    result = with_changes(data, directed.with_graph(directed.graph.toggled(torch.tensor([[0, 1], [0, 5]]))))
    assert result.edge_index.tolist() == [[3, 1, 2, 1, 4, 3, 0], [2, 0, 2, 4, 5, 2, 5]]

    grown = Graph.build(dataset.graph.edges, 7, SparseMatrix.from_dense(torch.cat([x, x[:1]]).float()))
    result = with_changes(data, replace(dataset, graph=grown, labels=torch.tensor([0, 1, 0, 1, 0, 1, -1])))
    assert torch.equal(result.x[:6], x) and result.train_mask.tolist() == [True] * 2 + [False] * 5


def test_adj_t_has_a_row_for_each_target():
    data = ToSparseTensor(layout=torch.sparse_csr)(Data(torch.eye(3), torch.tensor([[0, 2], [1, 1]])))
    assert as_graph(data, directed=True).edges.tolist() == [[0, 1], [2, 1]]


def test_work_without_labels(small):
    data = Data(small.graph.x.dense, small.graph.edge_index)
    assert as_graph(data).fingerprint == small.graph.fingerprint
    assert with_changes(data, as_dataset(data, needs_labels=False)).y is None
    with pytest.raises(InputError, match="one label per node"):
        as_dataset(data)


def test_the_karate_club_of_networkx():
    dataset = as_dataset(nx.karate_club_graph())
    assert (dataset.graph.num_edges, dataset.class_names) == (78, ["Mr. Hi", "Officer"])
    assert dataset.graph.edge_list.weights.sum() == 2 * nx.karate_club_graph().size("weight")


def test_columns_that_are_one_hot_already_are_fixed(small):
    x = small.graph.x.dense
    grouped = torch.cat([x[:, :5], torch.nn.functional.one_hot(torch.arange(150) % 3), x], 1)
    assert as_dataset(Data(grouped, small.graph.edge_index, y=small.labels)).fixed_features == (5, 6, 7)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (Data(torch.eye(3), torch.tensor([[0], [1]]), y=torch.tensor([1])), "one label per node"),
        (Data(torch.eye(3), torch.tensor([[0], [1]]), y=torch.ones(3, 2)), "one label per node"),
        (Data(torch.eye(3), torch.tensor([[0], [1]]), y=torch.tensor([0.5, 1, 0])), "whole numbers"),
        (Data(torch.eye(3), torch.tensor([[0], [1]]), y=torch.tensor([1, -1, 1])), "at least two classes"),
        (Data(torch.eye(3), y=torch.tensor([1, 0, 1])), "`edge_index` or `adj_t`"),
        ((np.ones((2, 5)), None, [0, 1]), "must be square"),
        (HeteroData(), "to_homogeneous"),
        ("cora", "a str is not a graph"),
    ],
)
def test_what_is_not_node_classification_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        as_dataset(data)


def test_a_gap_in_a_list_of_words_is_no_class(small):
    words = [["fraud", "ok", float("nan")][node % 3] for node in range(150)]
    dataset = as_dataset((small.graph.adjacency.to_scipy(), None, words))
    assert dataset.class_names == ["fraud", "ok"] and dataset.labels.tolist() == [0, 1, -1] * 50
    with pytest.raises(InputError, match="mix words and numbers"):
        as_dataset((small.graph.adjacency.to_scipy(), None, [1, *words[1:]]))


def test_a_target_that_is_no_data_set_is_named():
    with pytest.raises(InputError, match=r"could not load torch_geometric\.utils\.degree"):
        PygDataset(target="torch_geometric.utils.degree").load()


def test_a_mistyped_class_is_named():
    with pytest.raises(InputError, match="names no class"):
        PygDataset(target="torch_geometric.datasets.Planetiod").load()
