"""The search in rounds, on an objective whose best flips are known."""

import pytest
import torch

from benchmarks import dense
from graphsiege.attacks.cluster_meta import ClusterMeta
from graphsiege.attacks.engine import compression
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.peega_parallel import PeegaParallel
from graphsiege.attacks.rules import Rules
from graphsiege.graph.constraints import Constraints
from tests.helpers import generated, graph_of, knowledge_of


class DenseGradient:
    def __init__(self, matrix, edges):
        self.matrix, self.edges = matrix, edges

    def block(self, rows, columns):
        return self.matrix[rows][:, columns]

    def at(self, pairs):
        return self.matrix[pairs.unbind(1)]

    def edges_below(self, ceiling):
        values = self.at(self.edges)
        return self.edges[values < ceiling], values[values < ceiling]


class Scripted:
    """A pair is worth what `worth` says, and 0.1 otherwise. The pair (0, 1) is worthless once (2, 3) is there."""

    def __init__(self, graph, worth):
        self.graph, self.worth = graph, worth

    def apply(self, flips):
        self.graph = flips.apply(self.graph)

    def pair_gradient(self, step):
        matrix = torch.full((8, 8), 0.1)
        for (i, j), worth in (self.worth | ({(0, 1): 0} if self.graph.adjacency.dense[2, 3] else {})).items():
            matrix[i, j] = matrix[j, i] = worth
        return DenseGradient(matrix, self.graph.edges)


@pytest.mark.parametrize(
    ("worth", "revisions", "wanted"),
    [
        ({(0, 1): 9, (2, 3): 8, (4, 5): 7}, 0, [[0, 1], [2, 3]]),
        ({(0, 1): 9, (2, 3): 8, (4, 5): 7}, 1, [[2, 3], [4, 5]]),
        ({(0, 1): 9, (0, 2): 8, (4, 5): 7}, 0, [[0, 1], [4, 5]]),
        ({(6, 7): -9, (2, 3): 8, (4, 5): 7}, 3, [[2, 3], [6, 7]]),
    ],
    ids=["best first", "a revision replaces what lost its worth", "distinct nodes", "a good deletion is kept"],
)
def test_choice_of_flips(worth, revisions, wanted):
    graph, attacker = graph_of([[6, 7]], 8), PeegaParallel(revisions=revisions)
    objective = Scripted(graph, worth)
    flips = attacker.search(objective, torch.arange(8), Rules(graph, Constraints()), 2, 0)
    assert sorted(flips.edges.sort().values.tolist()) == wanted
    assert flips.apply(graph).edges.tolist() == objective.graph.edges.tolist()


def test_undoing_a_flip_frees_its_pair_and_its_nodes():
    rules, pairs = (
        Rules(graph_of([[0, 1]], 4), Constraints(max_per_node=1), singleton_filter=True),
        torch.tensor([[1, 2], [0, 3], [0, 2]]),
    )
    assert rules.accept(pairs, 3).tolist() == [[1, 2], [0, 3]]
    rules.undo(torch.tensor([[2, 1]]))
    assert rules.allows(pairs).tolist() == [True, False, False]
    assert rules.degree.tolist() == [2, 1, 0, 1]


def test_many_training_nodes_turn_parallel_peega_to_the_weakest():
    attacker = PeegaParallel()
    few, many = (generated(num_nodes=200, num_features=features) for features in (30, 10))
    assert attacker.chosen_nodes(knowledge_of(attacker, few), 0).tolist() == few.split.train.tolist()
    chosen = attacker.chosen_nodes(knowledge_of(attacker, many), 0)
    assert many.graph.degree[chosen].sort().values.tolist() == many.graph.degree.sort().values[:40].tolist()


def test_features_are_compressed_on_large_graphs_only(monkeypatch):
    state = Snapshot.of(generated(num_nodes=200, num_features=100).graph)
    assert PeegaParallel().compressed(state, 80, 2, 0) is state
    monkeypatch.setattr(compression, "QUICK_ENTRIES", 200 * 70)
    assert PeegaParallel().compressed(state, 80, 2, 0).x.shape == (200, 64)
    assert PeegaParallel().compressed(state, 70, 2, 0) is state
    assert PeegaParallel(components="all").compressed(state, 80, 2, 0) is state


def test_compression_keeps_the_main_axes_of_the_embedding():
    graph = generated(num_nodes=200, num_classes=3, num_features=100).graph
    state = Snapshot.of(graph)
    wanted = torch.linalg.svd(dense.embed(graph.adjacency.dense, graph.x.dense, slice(None))).U[:, :3]
    found = torch.linalg.qr(state.propagate(PeegaParallel(components=8).compressed(state, 200, 2, 0).x.dense, 2)).Q
    assert (found.T @ wanted).norm(dim=0).min() > 0.999


@pytest.mark.parametrize("kind", [PeegaParallel, ClusterMeta])
@pytest.mark.parametrize("components", [1, 8])
def test_an_attack_on_compressed_features_spends_its_budget(kind, components):
    attacker, dataset = kind(components=components, revisions=1), generated(num_nodes=200, num_features=100)
    flips = attacker.attack(knowledge_of(attacker, dataset), 30, Constraints(), 0)
    flips.check(dataset, Constraints())
    assert len(flips.edges) == 30
