"""Each baseline against a plain, dense calculation of its definition."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close
from torch_geometric.nn import GCNConv

from benchmarks import dense
from graphsiege.attacks import gf_attack
from graphsiege.attacks.dice import Dice
from graphsiege.attacks.engine import projected
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.infmax import InfMax
from graphsiege.attacks.minmax import MinMax
from graphsiege.attacks.nettack import Nettack, NettackSearch
from graphsiege.attacks.objectives.gcn import GcnObjective
from graphsiege.attacks.objectives.nettack import CoOccurrence, logits_after_flips
from graphsiege.attacks.random import RandomFlips
from graphsiege.attacks.rbcd import FrozenGcn
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.rwcs import Rwcs
from graphsiege.errors import InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import Goal
from graphsiege.numerics.randomness import generator
from tests.helpers import generated, graph_of, in_double, knowledge_of, planned, quick_attacker

FREE = Constraints()


@pytest.fixture(scope="module")
def dataset():
    return in_double(generated(num_nodes=60, num_classes=3, num_features=24, words_per_node=4, mean_degree=6, seed=2))


def random_layers():
    source = torch.Generator().manual_seed(0)
    return [tuple(torch.randn(rows, b, generator=source).double() for rows in (a, 1)) for a, b in ((24, 8), (8, 3))]


def dense_logits(adjacency, x, layers, mask=1):
    normalized, ((w1, b1), (w2, b2)) = dense.normalize(adjacency), layers
    return normalized @ ((normalized @ x @ w1 + b1).relu() * mask) @ w2 + b2


@pytest.mark.parametrize(("loss", "size"), [("ce", 20.0), ("cw", 0.1), ("cw", 30.0)])
def test_projected_search_equals_dense_pgd(dataset, monkeypatch, loss, size):
    monkeypatch.setattr(projected, "SHIFT_TOLERANCE", 1e-13)
    monkeypatch.setattr(projected, "FIRST_ROWS", 3)
    graph, train, labels, layers = dataset.graph, dataset.split.test, dataset.labels, random_layers()
    objective, search = (
        GcnObjective(layers, Goal(train).guessing(labels), loss),
        projected.ProjectedSearch(graph, FREE, 12),
    )
    adjacency, s = graph.adjacency.dense, torch.zeros(60, 60).double()
    for step in range(1, 6):
        search.step(objective.gradient(search.state), size / step**0.5)
        logits = dense_logits(adjacency + (1 - 2 * adjacency) * (s.requires_grad_() + s.T), graph.x.dense, layers)[
            train
        ]
        margin = logits[range(len(train)), labels[train]] - logits.scatter(1, labels[train, None], -1e9).amax(1)
        value = cross_entropy(logits, labels[train]) if loss == "ce" else -margin.clamp(min=0).mean()
        moved = (s + size / step**0.5 * torch.autograd.grad(value, s)[0]).detach().triu(1)
        low, high = 0.0, moved.max().item()
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (middle, high) if (moved - middle).clamp(0, 1).sum() > 12 else (low, middle)
        s = (moved - high).clamp(0, 1)
        assert_close(search.relaxation.matrix(60).dense, s + s.T, atol=1e-7, rtol=0)
    assert 0 < len(search.best_rounding(objective.value, 20, generator(0)).edges) <= 12


def test_minmax_takes_an_adam_step_on_a_copy(dataset):
    graph, train, layers = dataset.graph, dataset.split.train, random_layers()
    objective = GcnObjective(layers, Goal(train).guessing(dataset.labels), "ce")
    MinMax().model_update(objective, 0)(Snapshot.of(graph))
    weights = [tuple(tensor.requires_grad_() for tensor in layer) for layer in random_layers()]
    mask = 2 * (torch.rand(60, 8, generator=generator(0, 1)) >= 0.5)
    cross_entropy(
        dense_logits(graph.adjacency.dense, graph.x.dense, weights, mask)[train], dataset.labels[train]
    ).backward()
    torch.optim.Adam([tensor for layer in weights for tensor in layer], lr=0.01).step()
    assert_close(objective.layers, weights)
    assert_close(layers, random_layers())


@pytest.mark.parametrize("spare", [0, 4, 100])
def test_gf_attack_equals_a_loop_over_pairs(dataset, monkeypatch, spare):
    monkeypatch.setattr(gf_attack, "SPARE", spare)
    looped = dataset.graph.adjacency.dense.numpy() + np.eye(60)
    values, vectors = scipy.linalg.eigh(looped, np.diag(looped.sum(1)))
    assert np.diff(values).min() > 1e-6, "repeated eigenvalues leave the vectors arbitrary"
    energies, wanted = (dataset.graph.x.dense.sum(1).numpy() @ vectors) ** 2, {}
    for i, j in zip(*np.triu_indices(60, 1), strict=True):
        change = 2 * vectors[i] * vectors[j] - values * (vectors[i] ** 2 + vectors[j] ** 2)
        filtered = (1 + values + (1 - 2 * looped[i, j]) * change) ** 4
        lowest = filtered.argsort()[:10]
        wanted[i, j] = filtered[lowest].sum() * energies[lowest].sum()
    spectrum = gf_attack.Spectrum(dataset.graph, 2, 10)
    found = torch.cat([spectrum.row_scores(node, torch.arange(node + 1, 60)) for node in range(60)])
    assert found.tolist() == pytest.approx(list(wanted.values()))
    attacker = gf_attack.GfAttack(eigenvalues=10)
    edges = attacker.attack(knowledge_of(attacker, dataset), 3, Constraints(add_only=True), 0).edges
    assert list(map(tuple, edges.tolist())) == sorted((p for p in wanted if not looped[p]), key=wanted.get)[:-4:-1]


def test_random_draws_are_uniform_and_can_take_every_pair(dataset):
    attacker, limited = RandomFlips(), Constraints(controlled=range(30))
    knowledge = knowledge_of(attacker, dataset)
    drawn = torch.cat([attacker.attack(knowledge, 100, limited, seed).edges for seed in range(30)])
    free = (dataset.graph.adjacency.dense == 0).triu(1)
    assert abs((drawn < 30).all(1).double().mean() - free[:30, :30].sum() / free[:30].sum()) < 0.03
    assert attacker.attack(knowledge, int(free.sum()), FREE, 0).apply(dataset.graph).num_edges == 60 * 59 // 2
    with pytest.raises(InputError, match="only 180 are possible"):
        RandomFlips(action="remove").attack(knowledge, 181, FREE, 0)


@pytest.mark.parametrize("budget", [60, 600])
def test_dice_deletes_within_and_adds_across(dataset, budget):
    edges = Dice(oracle=True).attack(knowledge_of(Dice(oracle=True), dataset), budget, FREE, 0).edges
    deleted = dataset.graph.has_edges(edges)
    assert len(edges) == budget and 15 < deleted.sum() < budget - 15
    assert torch.equal(deleted, dataset.labels[edges[:, 0]] == dataset.labels[edges[:, 1]])


def test_nettack_scores_equal_brute_force(dataset):
    graph, weights = dataset.graph, random_layers()[0][0][:, :3]
    neighbour = int(graph.adjacency.rows(torch.tensor([5])).col[0])
    pairs = torch.cartesian_prod(torch.tensor([5, neighbour, 40]), torch.arange(60))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]

    def logits(flips):
        changed = flips.apply(graph)
        return (dense.embed(changed.adjacency.dense, changed.x.dense, [5]) @ weights)[0]

    wanted = torch.stack([logits(Flips(pair[None])) for pair in pairs])
    assert_close(logits_after_flips(Snapshot.of(graph), graph.x @ weights, 5, pairs), wanted)
    search = NettackSearch(Nettack(), Rules(graph, FREE), weights, torch.tensor([[True, False, False]] * 60))
    assert_close(search.margins(5, pairs), wanted[:, 0] - wanted[:, 1:].amax(1))
    rival = 1 + logits(Flips())[1:].argmax()
    after = torch.stack([logits(Flips(features=torch.tensor([[neighbour, column]]))) for column in range(24)])
    assert_close(search.feature_margins(5, torch.tensor([neighbour]))[0], after[:, 0] - after[:, rival])


def test_co_occurrence_by_hand():
    # Features 0-1, 1-2 and 2-3 occur together. Node 0 has 0 and 1, with weights 1 and 1/2.
    x = graph_of([], 4, [[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 1]]).x
    assert CoOccurrence(x).allows(torch.tensor([0, 3])).tolist() == [
        [True, True, False, False],
        [False, False, True, True],
    ]


@pytest.mark.parametrize(
    "attacker", [Rwcs(), Rwcs(greedy_corrected=True, marks=6), InfMax(), InfMax(thresholds="normal")], ids=repr
)
def test_node_selection_equals_the_dense_definition(dataset, attacker, monkeypatch):
    # In small pieces, so that InfMax's bounds decide which gains are computed.
    monkeypatch.setattr("graphsiege.attacks.infmax.NODES_AT_ONCE", 2)
    monkeypatch.setattr("graphsiege.numerics.memory.BLOCK_ENTRIES", 1000)
    looped = dataset.graph.adjacency.dense + torch.eye(60)
    walks = torch.linalg.matrix_power(looped / looped.sum(1, keepdim=True), 4)
    marked = torch.zeros(60, 60).scatter(1, walks.topk(6).indices, 1)
    allowed = dataset.graph.degree <= 7
    chosen = attacker.select(Snapshot.of(dataset.graph), allowed, 4).tolist()
    for step, node in enumerate(chosen):
        earlier = chosen[:step]
        if isinstance(attacker, InfMax):
            total = walks[:, earlier].sum(1, keepdim=True) + walks
            gains = (total.clamp(max=0.01) if attacker.thresholds == "uniform" else (total / 0.01 / 2**0.5).erf()).sum(
                0
            )
        else:
            gains = marked[marked[:, earlier].sum(1) == 0].sum(0) if attacker.greedy_corrected else walks.sum(0)
        assert allowed[node] and gains[node] == pytest.approx(gains[allowed].max())
        allowed = allowed & ((looped[node] == 0) if attacker != Rwcs() else (torch.arange(60) != node))


def test_a_users_perturbation_is_added_and_counted(small):
    attacker = Rwcs(perturbation=[(3, 0.5), (8, -2.0)], beta=0.5)
    assert attacker.threat.labels == "none"
    change = attacker.attack(knowledge_of(attacker, small), 7, FREE, 0).apply(small.graph).x.dense - small.graph.x.dense
    assert change.count_nonzero() == 14 and change.sum(0)[[3, 8]].tolist() == [3.5, -14]


def test_the_block_attacks_surrogate_equals_pygs_layers(dataset):
    graph, layers = dataset.graph, random_layers()
    weights = torch.rand(len(graph.adjacency.values), generator=generator(0)).double()
    weights = weights + weights[graph.adjacency.pattern.transposed[1]]
    state = graph.x.dense
    for index, (weight, bias) in enumerate(layers):
        conv = GCNConv(*weight.shape).double()
        conv.load_state_dict({"lin.weight": weight.T, "bias": bias[0]})
        state = conv(state.relu() if index else state, graph.edge_index, weights)
    assert_close(FrozenGcn(layers)(graph.x @ layers[0][0], graph.edge_index, weights), state.log_softmax(1))


@pytest.mark.usefixtures("brief_surrogates")
def test_prbcd_works_with_one_training_class(small):
    one_class = replace(small, labels=small.labels.index_fill(0, small.split.train, 0))
    assert planned(quick_attacker("prbcd"), one_class).run().changes
