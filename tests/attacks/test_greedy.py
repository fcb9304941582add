"""PEEGA and Metattack against dense autograd. Ties make sequences differ, so each flip's score is compared."""

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot
from torch.testing import assert_close

from benchmarks import dense
from graphsiege.attacks.engine import best, embedding
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.meta_approx import MetaApprox
from graphsiege.attacks.metattack import Metattack
from graphsiege.attacks.objectives.meta import MetaObjective, initial_weights
from graphsiege.attacks.objectives.meta_approx import ApproximateObjective, adam_path, spanning_basis
from graphsiege.attacks.objectives.unrolled import Descent
from graphsiege.attacks.peega import Peega
from graphsiege.attacks.peega_parallel import ParallelObjective, PeegaParallel
from graphsiege.attacks.rules import Rules
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph
from tests.helpers import generated, in_double, knowledge_of, without_features

FREE = Constraints()


@pytest.fixture(params=[0.0, 1.0], ids=["dense rows", "paths"])
def dataset(request, monkeypatch):
    # Few rows at first, so that the bounds decide which of the others are scored.
    monkeypatch.setattr("graphsiege.attacks.engine.scores.FIRST_ROWS", 2)
    monkeypatch.setattr(best, "BLOCK_ENTRIES", 1)
    monkeypatch.setattr(embedding, "FOLLOW_PATHS_SHARE", request.param)
    return in_double(generated(num_nodes=70, num_classes=3, num_features=24, words_per_node=5, seed=1))


def assert_each_move_is_best(attacker, dataset, loss_at, budget, constraints=FREE):
    adjacency, x = dataset.graph.adjacency.dense.clone(), dataset.graph.x.dense.clone()
    open_pairs = torch.full_like(adjacency, attacker.flip != "features", dtype=torch.bool)
    open_entries = torch.full_like(x, attacker.flip != "edges", dtype=torch.bool)
    if constraints.controlled:
        own = torch.isin(torch.arange(len(x)), torch.tensor(constraints.controlled))
        open_pairs, open_entries = open_pairs & (own | own[:, None]), open_entries & own[:, None]
    moves = list(attacker.continued(knowledge_of(attacker, dataset), budget, constraints, 0, []))
    for step, (is_feature, a, b) in enumerate(moves):
        pairs, entries = dense.flip_scores(loss_at(step), adjacency, x)
        leaf = (adjacency.sum(1) == 1) & getattr(attacker, "singleton_filter", False)
        pairs = pairs.masked_fill(~open_pairs | (adjacency.bool() & (leaf | leaf[:, None])), -torch.inf)
        entries = (entries / attacker.beta).masked_fill(~open_entries, -torch.inf)
        chosen = (entries if is_feature else pairs)[a, b].item()
        assert chosen == pytest.approx(max(pairs.max(), entries.max()).item(), rel=1e-6), f"step {step}"
        if is_feature:
            x[a, b], open_entries[a, b] = 1 - x[a, b], False
        else:
            adjacency[a, b] = adjacency[b, a] = 1 - adjacency[a, b]
            open_pairs[a, b] = open_pairs[b, a] = False
    return moves


def peega_reference(attacker, dataset, p):
    nodes = attacker.objective_nodes(knowledge_of(attacker, dataset), 0)
    graph = dataset.graph
    loss = dense.peega_loss(graph.adjacency.dense, graph.x.dense, nodes, attacker.lam, p, attacker.depth)
    return lambda step: loss


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"p": 1, "lam": 0.3},
        {"p": 3, "flip": "edges"},
        {"depth": 1},
        {"depth": 3, "lam": 0},
        {"depth": 4},
        {"nodes": "all"},
        {"nodes": "sample", "flip": "features"},
    ],
    ids=str,
)
def test_every_peega_flip_is_the_best(dataset, settings):
    attacker = Peega(**{"p": 2} | settings)
    assert len(assert_each_move_is_best(attacker, dataset, peega_reference(attacker, dataset, attacker.p), 20)) == 20


def test_peega_mixes_kinds_by_their_cost(dataset):
    attacker = Peega(beta=0.45)
    moves = assert_each_move_is_best(attacker, dataset, peega_reference(attacker, dataset, 2), 25)
    assert {move.is_feature for move in moves} == {True, False}
    assert 24 < attacker.attack(knowledge_of(attacker, dataset), 25, FREE, 0).cost(0.45) <= 25


def test_peega_with_controlled_nodes_and_on_identity_features(dataset):
    attacker = Peega()
    reference = peega_reference(attacker, dataset, 2)
    assert_each_move_is_best(attacker, dataset, reference, 20, Constraints(controlled=range(0, 70, 9)))
    plain = in_double(without_features(dataset))
    moves = assert_each_move_is_best(Peega(flip="edges"), plain, peega_reference(attacker, plain, 1), 20)
    assert list(attacker.continued(knowledge_of(attacker, plain), 20, FREE, 0, [])) == moves


@pytest.mark.parametrize(
    "constraints",
    [
        FREE,
        Constraints(max_per_node=2, untouchable=range(0, 70, 5)),
        Constraints(add_only=True, protected=[(i, j) for i in range(0, 70, 2) for j in range(1, 70, 4)]),
        Constraints(controlled=range(0, 70, 3), max_per_node=4),
    ],
    ids=["free", "room", "pairs", "controlled"],
)
def test_a_long_peega_search_stays_exact_within_the_constraints(dataset, constraints):
    attacker, graph = Peega(flip="edges", nodes="sample", sample_share=0.06), dataset.graph
    loss, rules = peega_reference(attacker, dataset, 2)(0), Rules(graph, constraints)
    nodes, outside = attacker.objective_nodes(knowledge_of(attacker, dataset), 0).tolist(), 0
    for _, a, b in attacker.continued(knowledge_of(attacker, dataset), 50, constraints, 0, []):
        allowed = rules.allows(torch.cartesian_prod(torch.arange(70), torch.arange(70))).view(70, 70)
        scores = dense.flip_scores(loss, graph.adjacency.dense, graph.x.dense)[0].masked_fill(~allowed, -torch.inf)
        assert scores[a, b].item() == pytest.approx(scores.max().item(), rel=1e-6)
        rules.record(flips := Flips(torch.tensor([[a, b]])))
        graph, outside = flips.apply(graph), outside + (a not in nodes and b not in nodes)
    assert outside, "no flip had to be found by the bounds"


def meta_reference(attacker, dataset):
    labels, weights = attacker.loss_terms(knowledge_of(attacker, dataset), 0)
    train, classes = dataset.split.train, labels.argmax(1)

    def outer(logits):
        losses = cross_entropy(logits, classes, reduction="none")
        others = ~torch.isin(torch.arange(len(logits)), train)
        return attacker.lam * losses[train].mean() + (1 - attacker.lam) * losses[others].mean()

    return train, classes, outer, lambda step: initial_weights(weights, (24, 16, 3), 0, step)


@pytest.fixture
def no_surrogate(monkeypatch):
    """Lightning trains in single precision, so the double-precision tests take fixed pseudo-labels."""
    monkeypatch.setattr("graphsiege.attacks.metattack.train_surrogate", lambda *_: None)
    monkeypatch.setattr(
        "graphsiege.attacks.metattack.guessed_labels",
        lambda _, task: (torch.arange(70) % 3).index_copy(0, task.train, task.train_labels),
    )


@pytest.mark.parametrize("settings", [{}, {"lam": 1}, {"lam": 0.5, "flip": "both", "beta": 0.25}], ids=str)
def test_every_metattack_flip_is_the_best(dataset, no_surrogate, settings):
    attacker = Metattack(inner_steps=25, **settings)
    train, classes, outer, weights = meta_reference(attacker, dataset)
    assert_each_move_is_best(
        attacker, dataset, lambda step: dense.meta_loss(train, classes, outer, *weights(step), 25), 6
    )


def test_every_approximate_flip_is_the_best(dataset, no_surrogate):
    attacker = MetaApprox(inner_steps=12, flip="both", beta=0.25)
    train, classes, outer, initial = meta_reference(attacker, dataset)

    def loss_at(step):
        def loss(adjacency, x):
            z, total = dense.embed(adjacency, x, slice(None)), 0
            first, second = (weight.requires_grad_() for weight in initial(step))
            optimizer = torch.optim.Adam([first, second], lr=0.01)
            for _ in range(12):
                total = total + outer(z @ (first @ second).detach())
                optimizer.zero_grad()
                cross_entropy(z.detach()[train] @ first @ second, classes[train]).backward()
                optimizer.step()
            return total

        return loss

    assert_each_move_is_best(attacker, dataset, loss_at, 4)


def test_the_approximate_gradient_loses_only_rounding_by_its_few_directions(small):
    graph, train, labels = small.graph, small.split.train, one_hot(small.labels).float()
    settings = {"hidden": 16, "steps": 100, "lr": 0.01, "seed": 0}
    objective = ApproximateObjective(Snapshot.of(graph), train, labels, torch.ones(150), **settings)
    z = dense.embed(graph.adjacency.dense, graph.x.dense, train)
    path = adam_path(z, labels[train], *initial_weights(z, objective.widths, 0, 0), 100, 0.01)
    assert spanning_basis(path.flatten(1)).shape[1] < 40

    def loss(adjacency, x):
        logits = torch.einsum("nf,tcf->nct", dense.embed(adjacency, x, slice(None)), path.double())
        return cross_entropy(logits, small.labels[:, None].expand(-1, 100), reduction="sum")

    wanted = dense.flip_scores(loss, graph.adjacency.dense.double(), graph.x.dense.double())[0].fill_diagonal_(0)
    found = objective.gradients(0)[0].rows(torch.arange(150)) * (1 - 2 * graph.adjacency.dense)
    assert (found.fill_diagonal_(0) - wanted).abs().max() < 2e-5 * wanted.abs().max()


def assert_gradient(pairs, adjacency, scores):
    nodes = torch.arange(len(adjacency))
    assert_close((pairs.rows(nodes) * (1 - 2 * adjacency)).fill_diagonal_(-torch.inf), scores)


@pytest.mark.parametrize("train", [torch.arange(9), torch.arange(60)], ids=["kernel", "more rows than features"])
def test_whole_meta_gradient_after_100_steps(dataset, train):
    graph, labels = dataset.graph, one_hot(dataset.labels).double()
    outer = Goal(torch.arange(70)).confidence_gradient(labels)
    objective = MetaObjective(Snapshot.of(graph), train, labels[train], outer, hidden=16, descent=Descent(), seed=0)
    first, second = initial_weights(labels, (24, 16, 3), 0, 5)
    loss = dense.meta_loss(train, dataset.labels, lambda z: -(z.softmax(1) * labels).sum(1).mean(), first, second)
    scores, entries = dense.flip_scores(loss, graph.adjacency.dense, graph.x.dense)
    pairs, features = objective.gradients(5)
    assert_gradient(pairs, graph.adjacency.dense, scores)
    assert_gradient(objective.pair_gradient(5), graph.adjacency.dense, scores)
    assert_close(features.rows(torch.arange(70)) * (1 - 2 * graph.x.dense), entries)


@pytest.mark.parametrize("nodes", ["train", "all"])
def test_parallel_peega_has_the_same_gradient(dataset, nodes):
    attacker, graph = PeegaParallel(nodes=nodes, depth=3), dataset.graph
    knowledge, state = knowledge_of(attacker, dataset), Snapshot.of(graph)
    chosen, flips = attacker.objective_nodes(knowledge, 0), Flips(torch.tensor([[0, 9], [4, 30]]))
    objective = ParallelObjective(state, attacker.loss(knowledge, state, chosen), chosen, 3)
    objective.apply(flips)
    attacked, gradient = flips.apply(graph).adjacency.dense, objective.pair_gradient(2)
    assert_gradient(
        gradient, attacked, dense.flip_scores(peega_reference(attacker, dataset, 2)(0), attacked, graph.x.dense)[0]
    )
    assert_close(gradient.block(chosen, torch.arange(5, 20)), gradient.rows(chosen)[:, 5:20])
    pairs = torch.tensor([[9, 0], [3, 17], [3, 5]])
    assert_close(gradient.at(pairs), gradient.rows(pairs[:, 0])[torch.arange(3), pairs[:, 1]])


@pytest.mark.parametrize("attacker", [Peega(beta=0.5), Metattack(inner_steps=10)], ids=["peega", "metattack"])
def test_a_resumed_search_equals_an_unbroken_one(small, attacker):
    knowledge = knowledge_of(attacker, small)
    whole = list(attacker.continued(knowledge, 20, FREE, 3, []))
    assert list(attacker.continued(knowledge, 20, FREE, 3, whole[:7])) == whole[7:]


def test_real_valued_features_never_flip(small):
    graph = small.graph
    real = small.with_graph(Graph.build(graph.edges, 150, graph.x.with_values(graph.x.values / 3)))
    assert len(Peega(beta=0.01).attack(knowledge_of(Peega(), real), 5, FREE, 0).edges) == 5
    with pytest.raises(NotApplicable, match="binary"):
        Peega(flip="features").attack(knowledge_of(Peega(), real), 5, FREE, 0)


def test_search_stops_at_the_first_score_that_is_not_finite(small):
    graph = small.graph
    huge = small.with_graph(Graph.build(graph.edges, 150, graph.x.with_values(graph.x.values * 1e30)))
    with pytest.raises(InputError, match="not finite"):
        Metattack(lam=1).attack(knowledge_of(Metattack(), replace(huge, scaling="none")), 5, FREE, 0)
