"""`gnat_plus`: its parts against independent calculations, and what it promises as a whole."""

from dataclasses import replace

import pytest
import torch
from sklearn.metrics import cohen_kappa_score
from torch.nn.functional import normalize, one_hot
from torch.testing import assert_close

from graphsiege.attacks.auto import Auto
from graphsiege.attacks.auto.lure import Lure
from graphsiege.attacks.engine.block import partly_flipped
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.victim import Victim
from graphsiege.defenses.evidence import LOOKALIKES, RIDGE, Regression, lookalikes
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat_plus import GnatPlus, panel_of
from graphsiege.defenses.known_nodes import KnownNodes
from graphsiege.defenses.panel import Panel
from graphsiege.defenses.self_training import class_shares
from graphsiege.defenses.votes import agreement, agreement_across
from graphsiege.errors import NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Task
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph
from graphsiege.graph.reduction import tf_idf
from graphsiege.numerics.sparse import SparseMatrix
from tests.helpers import generated, in_double, without_features

QUICK = GnatPlus(epochs=40)


def seeded():
    return torch.Generator().manual_seed(0)


def clear_features(**settings):
    return generated(num_nodes=400, num_classes=3, num_features=60, label_noise=0, **{"topic_share": 0.5} | settings)


def members(model):
    return set(panel_of(model).weights)


def accuracy(model, dataset, graph=None):
    return (model.predict(graph)[0] == dataset.labels)[dataset.split.test].double().mean()


def test_evidence_is_a_ridge_regression_without_the_node_itself():
    x, beliefs = torch.randn(30, 8, generator=seeded()).double().split([5, 3], 1)
    points, targets, wanted = tf_idf(SparseMatrix.from_dense(x)).dense, beliefs - beliefs.mean(0), []
    for node in range(30):
        rest, goal = (part[torch.arange(30) != node] for part in (points, targets))
        wanted.append(points[node] @ torch.linalg.solve(rest.T @ rest + RIDGE * torch.eye(5), rest.T @ goal))
    wanted = torch.stack(wanted)
    assert_close(Regression(SparseMatrix.from_dense(x)).evidence(beliefs), wanted / wanted.norm(dim=1).mean())


def test_lookalikes_equal_a_dense_calculation():
    rows = normalize(torch.rand(40, 12, generator=seeded()).double())
    cosines = (rows @ rows.T).fill_diagonal_(0)
    first_left_out = cosines.sort(descending=True).values[:, LOOKALIKES, None]
    one_way = (cosines - first_left_out).clamp(min=0)
    wanted = (one_way + one_way.T) / (one_way + one_way.T).sum(1, keepdim=True).sqrt()
    assert_close(lookalikes(SparseMatrix.from_dense(rows)).dense, wanted)


def test_class_shares_leave_those_of_the_labels_only_if_they_are_no_fair_sample():
    labels = (torch.arange(2000) >= 1600).long()
    guesses = torch.where(torch.arange(2000) % 10 == 0, 1 - labels, labels)
    for labelled in (torch.arange(0, 2000, 7), torch.arange(1500, 1700)):
        shares = class_shares(guesses, labelled, one_hot(labels[labelled]).float())
        assert shares.tolist() == pytest.approx([0.8, 0.2], abs=0.01)


def test_agreement_is_cohens_kappa():
    first = torch.randint(3, (100,), generator=seeded())
    second = torch.cat([first[:50], first[50:].flip(0)]).clamp(max=1)
    assert agreement(first, second, 3) == pytest.approx(cohen_kappa_score(first, second))
    graph = Graph.build(torch.randint(100, (300, 2), generator=seeded()), 100, None)
    wanted = cohen_kappa_score(*first[graph.edge_index])
    assert agreement_across(graph.adjacency, first, 3) == pytest.approx(wanted, abs=1e-6)


def test_edges_help_and_at_no_trust_none_is_read():
    dataset = clear_features(topic_share=0.3, homophily=0.95)
    rewired = dataset.graph.with_edges(dataset.graph.edges * 7 % 400)
    blind, other = (QUICK.replace(edge_trust=0).fit(dataset.task(graph)) for graph in (dataset.graph, rewired))
    assert torch.equal(blind.log_probabilities(), other.log_probabilities())
    assert accuracy(QUICK.fit(dataset.task()), dataset) > accuracy(blind, dataset) + 0.05


def test_a_few_false_neighbours_do_not_outvote_clear_features():
    dataset = clear_features(topic_share=0.8)
    graph, labels = dataset.graph, dataset.labels
    victims = dataset.split.test[graph.degree[dataset.split.test] <= 2][:30]
    others = [(labels == (labels[node] + 1) % 3).nonzero()[place, 0] for place, node in enumerate(victims)]
    cut = graph.edges[~torch.isin(graph.edges, victims).any(1)]
    attacked = graph.with_edges(torch.cat([cut, torch.stack([victims, torch.stack(others)], 1)]))
    ours, plain = (defender.fit(dataset.task()).predict(attacked)[0] == labels for defender in (QUICK, Gcn(epochs=40)))
    assert ours[victims].double().mean() > 0.9 and plain[victims].double().mean() < 0.8


def test_flattering_the_validation_nodes_does_not_bring_in_a_gcn():
    dataset = clear_features(topic_share=0.4)
    val, train, labels = dataset.split.val, dataset.split.train, dataset.labels
    pairs = torch.cartesian_prod(val, train[::3])
    helpful = pairs[labels[pairs[:, 0]] == labels[pairs[:, 1]]]
    flattered = dataset.graph.with_edges(torch.cat([dataset.graph.edges, helpful]))
    assert members(QUICK.fit(dataset.task(flattered))) == {"votes"}


def test_after_training_on_discordant_edges_the_votes_stand_alone_on_a_graph_that_agrees():
    dataset = clear_features(topic_share=0.4)
    panel = panel_of(QUICK.fit(dataset.task(dataset.graph.with_edges(dataset.graph.edges * 7 % 399))))
    assert set(panel.weights) != {"votes"}
    assert torch.equal(panel.log_probabilities(dataset.graph), panel.opinion("votes", dataset.graph))


def test_the_lure_brings_in_the_gcn_if_the_budget_allows():
    dataset = clear_features(topic_share=0.35, homophily=0.85)
    victim, goal = Victim(dataset, QUICK, runs=1), Goal(dataset.split.test)
    knowledge = Knowledge.granted(Auto().threat, dataset, victim, goal=goal)
    assert members(victim.predictor()) == {"votes"}
    with pytest.raises(NotApplicable, match="too small"):
        Lure(knowledge, 4, Constraints(), 0, effort=0.05).flips(0.4)
    flips = Lure(knowledge, 600, Constraints(), 0, effort=0.05).flips(0.4)
    assert flips.cost() <= 600 and "gcn" in members(knowledge.poisoned(flips)[0])


def test_with_useless_features_it_does_as_well_as_a_gcn():
    dataset = clear_features(topic_share=0.0, homophily=0.98, mean_degree=10)
    model = GnatPlus().fit(dataset.task())
    assert "gcn" in members(model) and accuracy(model, dataset) > accuracy(Gcn().fit(dataset.task()), dataset) - 0.03


def test_where_edges_join_opposite_classes_the_votes_are_left_out():
    labels, pairs = torch.arange(400) % 2, torch.randint(400, (2400, 2), generator=seeded())
    x = torch.randn(400, 4, generator=seeded()) + 0.8 * (labels[:, None] - 0.5)
    graph = Graph.build(pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]], 400, SparseMatrix.from_dense(x))
    nodes = torch.arange(160)
    model = QUICK.fit(Task(graph, 2, nodes[:60], labels[:60], nodes[60:], labels[60:160]))
    assert "votes" not in members(model) and (model.predict()[0] == labels).double().mean() > 0.9


def test_gradients_by_edges_equal_finite_differences():
    dataset = in_double(clear_features(mean_degree=6))
    panel = Panel(KnownNodes.of(dataset.task()), rounds=3, trust=1, balanced=False)
    pairs = torch.cat([dataset.graph.edges[:2], torch.tensor([[0, 399], [5, 200]])])

    def loss(shares):
        return panel.log_probabilities(partly_flipped(dataset.graph, pairs, shares))[:, 0].sum()

    assert torch.autograd.gradcheck(loss, torch.zeros(4).double().requires_grad_())


@pytest.mark.parametrize("features", [True, False])
def test_it_works_without_validation_nodes(features):
    dataset = clear_features(homophily=0.98, mean_degree=10)
    task = (dataset if features else without_features(dataset)).task()
    assert accuracy(QUICK.fit(replace(task, val=task.val[:0], val_labels=task.val[:0])), dataset) > 0.9


@pytest.mark.parametrize("features", [True, False])
def test_it_distrusts_planted_edges(features):
    labels, source = torch.arange(200) % 2, seeded()
    pairs = torch.randint(200, (2000, 2), generator=source)
    within = labels[pairs[:, 0]] == labels[pairs[:, 1]]
    words = torch.rand(200, 20, generator=source) < 0.05 + 0.3 * (torch.arange(20) % 2 == labels[:, None])
    clean = Graph.build(pairs[within], 200, SparseMatrix.from_dense(words.float()) if features else None)
    attacked = clean.with_edges(torch.cat([clean.edges, pairs[~within][:80]]))
    nodes = torch.arange(40)
    model = QUICK.fit(Task(attacked, 2, nodes[:20], labels[:20], nodes[20:], labels[20:40]))
    distrusted, planted = QUICK.distrusted_edges(model, attacked), Flips.between(clean, attacked).edges
    hits = (~clean.has_edges(distrusted)).sum()
    assert hits > 0.8 * len(distrusted) and hits > 0.8 * len(planted)
