"""Predicting on a graph with other nodes than those trained on."""

import pytest
import torch

from graphsiege.defenses.known_nodes import KnownNodes
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix
from tests.helpers import DEFENDERS, graph_of, quick_defender, without_features

PORTABLE = [name for name in DEFENDERS if name != "prognn"]


@pytest.mark.parametrize("name", PORTABLE)
def test_inductive_training_never_sees_a_test_node(small, name):
    graph, test = small.graph, small.split.test
    defender = quick_defender(name)
    if name == "svd":
        defender = defender.replace(cleaner=defender.cleaner.replace(rank=10))
    x = graph.x.dense.index_fill(0, test, 7)
    rewired = torch.cat([graph.edges[~torch.isin(graph.edges, test).any(1)], torch.stack([test, test // 2], 1)])
    other = small.with_graph(Graph.build(rewired, 150, SparseMatrix.from_dense(x)))
    first, second = (defender.fit(data.task(inductive=True)).log_probabilities(graph) for data in (small, other))
    assert first.shape == (150, 1, 3) and first.isfinite().all() and torch.equal(first, second)


@pytest.mark.parametrize("features", [True, False])
def test_gnat_plus_follows_renumbered_nodes_and_takes_new_ones(small, features):
    dataset = small if features else without_features(small)
    graph, order = dataset.graph, torch.randperm(150, generator=torch.Generator().manual_seed(0))
    model = quick_defender("gnat_plus").fit(dataset.task())
    assert (model.mean_probabilities(graph.subgraph(order)) - model.mean_probabilities()[order]).abs().max() < 0.01
    grown = graph.with_nodes(graph.x.rows(order[:1])).toggled(torch.tensor([[150, 3]]))
    assert (model.predict(grown)[:, :150] == model.predict()).double().mean() > 0.9
    assert model.predict(graph.subgraph(dataset.split.test[:40])).shape == (1, 40)


def test_known_nodes_are_found_by_their_features_or_added():
    def task_on(rows):
        return known.task_on(graph_of([], len(rows), [[value] for value in rows]))

    nodes = torch.arange(3)
    graph = graph_of([], 6, [[1], [2], [3], [3], [4], [5]])
    known = KnownNodes.of(Task(graph, 2, nodes[:2], nodes[:2], nodes[2:], nodes[:1]))
    one_changed = task_on([9, 2, 3, 3, 4, 5, 2])
    assert (one_changed.train.tolist(), one_changed.val.tolist(), one_changed.graph.num_nodes) == ([0, 1], [2], 7)
    # The first is absent, and the third cannot be told from its twin.
    moved = task_on([3, 8, 9, 2])
    assert (moved.train.tolist(), moved.val.tolist()) == ([4, 3], [5])
    assert moved.graph.x.dense[4:, 0].tolist() == [1, 3]
