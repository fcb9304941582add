"""The search that needs only scores, against victims of many kinds."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from torch.nn.functional import one_hot

from graphsiege.attacks.probe import Probe
from graphsiege.attacks.probe.imitation import Imitation
from graphsiege.attacks.probe.node_costs import node_costs
from graphsiege.attacks.probe.observation import credit, matching
from graphsiege.attacks.probe.search import ProbeSearch
from graphsiege.attacks.random import RandomFlips
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.victim import Victim
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.jaccard import Jaccard
from graphsiege.defenses.trained import Trained
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph
from graphsiege.graph.similarity import cosine
from graphsiege.metrics.roc_auc import RocAuc
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.limits import Limits
from graphsiege.pipeline.targets import Targets
from tests.helpers import generated, graph_of

PROBE = Probe(oracle=True, effort=0.15)


@pytest.fixture(scope="module")
def victim(small):
    return Victim(small, Gcn(epochs=40))


def goal_of(dataset, **settings):
    return Goal(dataset.split.test, dataset.labels[dataset.split.test], **settings)


def attacked(victim, attacker=PROBE, metric=None, **settings):
    """The result, and the harm that it does."""
    plan = Attack(attacker=attacker, mode="evasion", **settings).plan(victim.dataset, victim, metric)
    result, goal, scores = plan.run(), plan.goal.guessing(victim.dataset.labels), victim.predictor().log_probabilities
    return result, goal.merit(scores(victim.dataset.graph)) - goal.merit(scores(result.graph))


def with_neighbours(x, edge_index):
    sums = torch.zeros_like(x).index_add_(0, edge_index[1], x[edge_index[0]])
    return torch.cat([x, sums / torch.bincount(edge_index[1], minlength=len(x)).clamp(min=1)[:, None]], 1).numpy()


def forest_on(dataset):
    """Its scores are piecewise constant, and some are exactly 0."""
    features = with_neighbours(dataset.graph.x.dense, dataset.graph.edge_index)
    forest = RandomForestClassifier(8, random_state=0).fit(features, dataset.labels.numpy())
    return Trained(lambda x, edge_index: forest.predict_proba(with_neighbours(x, edge_index)).astype(np.float32))


def test_it_turns_about_a_node_with_each_flip_and_counts_its_queries(small):
    predictor, calls = Gcn(epochs=40).fit(small.task()), []

    def function(x, edge_index):
        calls.append(1)
        return predictor.log_probabilities(graph_of(edge_index.T.tolist(), len(x), x))[:, 0]

    victim = Victim(small, Trained(function))
    plan = Attack(attacker=PROBE, budget=15).plan(small, victim)
    victim.predictor()
    calls.clear()
    result = plan.run()
    assert result.found.queries == len(calls)
    goal = goal_of(small)
    harm = goal.merit(predictor.log_probabilities()) - goal.merit(predictor.log_probabilities(result.graph))
    assert harm * len(goal.nodes) > 12


def test_without_labels_it_changes_the_predictions(victim):
    result, _ = attacked(victim, Probe(effort=0.15), budget=15)
    changed = victim.predictor().predict(result.graph) != victim.predictor().predict()
    assert changed[0, victim.dataset.split.test].sum() > 12


def test_it_attacks_all_runs_at_once(small):
    victim = Victim(small, Gcn(epochs=40), runs=3)
    result, _ = attacked(victim, budget=20)
    right = [(victim.predictor().predict(graph) == small.labels)[:, small.split.test] for graph in (None, result.graph)]
    assert (right[0].sum(1) - right[1].sum(1) > 10).all()


def test_it_learns_to_pass_a_similarity_filter(small):
    victim = Victim(small, Gcn(epochs=40, cleaner=Jaccard(similarity="cosine", threshold=0.3)))
    result, harm = attacked(victim, budget=20)
    added = result.flips.edges[~small.graph.has_edges(result.flips.edges)]
    any_pairs = torch.combinations(torch.arange(150))
    assert (cosine(small.graph.x, any_pairs) >= 0.3).float().mean() < 0.4
    assert (cosine(small.graph.x, added) >= 0.3).all() and harm > 0.1


def test_a_class_hides_from_a_forest_by_its_own_few_edges(small):
    victim, own = Victim(small, forest_on(small)), small.split.test[small.labels[small.split.test] == 0]
    settings = {"hide": 0, "budget": 3 * len(own), "limits": Limits(controlled_nodes=own.tolist(), max_per_node=3)}
    result, harm = attacked(victim, **settings)
    assert torch.isin(result.flips.edges, own).any(1).all() and result.flips.edges.flatten().bincount().max() <= 3
    settings["budget"] = 2 * len(own)
    assert harm > attacked(victim, RandomFlips(), **settings)[1] + 0.25


def test_in_a_directed_graph_its_edges_start_at_its_own_nodes(small):
    dataset = small.with_graph(Graph.build(small.graph.edges, 150, small.graph.x, directed=True))
    victim = Victim(dataset, forest_on(dataset))
    result, harm = attacked(victim, budget=20, limits=Limits(controlled_nodes=range(30)))
    assert (result.flips.edges[:, 0] < 30).all() and harm > 0.08


@pytest.mark.parametrize("access", ["direct", "neighbours"])
def test_targets(victim, access):
    targets = Targets(select="ids", ids=victim.dataset.split.test[:6].tolist(), budget=6, access=access)
    assert attacked(victim, targets=targets)[1] > (0.6 if access == "direct" else 0.15)


def test_it_lowers_a_ranking_although_the_predicted_class_never_changes():
    dataset = generated(num_nodes=150, num_classes=2, num_features=30, words_per_node=4, mean_degree=5)
    predictor = Gcn(epochs=40).fit(dataset.task())

    def biased(x, edge_index):
        return predictor.log_probabilities(graph_of(edge_index.T.tolist(), len(x), x))[:, 0] + torch.tensor([12, 0])

    victim = Victim(dataset, Trained(biased))
    assert attacked(victim, metric=RocAuc(), budget=40)[1] > 0.1
    assert attacked(victim, PROBE.replace(oracle=False), metric=RocAuc(), budget=40)[1] > 0.02


def test_it_does_not_make_a_model_divide_by_zero(small):
    words = one_hot(small.labels).float().T @ small.graph.x.dense / 30

    def neighbours_mean(x, edge_index):
        sums = torch.zeros(len(x), 3).index_add(0, edge_index[1], x[edge_index[0]] @ words.T)
        return sums / torch.bincount(edge_index[1], minlength=len(x))[:, None]

    lonely = (small.graph.degree == 0).nonzero()
    dataset = small.with_graph(small.graph.toggled(torch.cat([lonely, (lonely + 1) % 150], 1)))
    result, harm = attacked(Victim(dataset, Trained(neighbours_mean)), budget=20)
    assert result.graph.degree.min() > 0 and harm > 0.1


def test_it_spends_what_the_constraints_allow(victim):
    result, _ = attacked(victim, budget=50, limits=Limits(controlled_nodes=[3], max_per_node=2))
    assert len(result.flips.edges) <= 2


def test_credit_adds_up_to_the_whole_gain(victim):
    search = ProbeSearch(
        victim.predictor().log_probabilities, victim.dataset.graph, goal_of(victim.dataset), Constraints(), 0
    )
    pairs = torch.tensor([[0, 70], [5, 90], [5, 140]])
    after = search.observe(pairs)
    gains = search.gains(search.clean, after)
    assert credit(search.clean, after, pairs, gains).sum() == pytest.approx(gains.sum().item(), abs=1e-3)


def test_a_matching_prefers_the_earlier_rows():
    assert matching(torch.tensor([[1, 2], [2, 3], [3, -4], [-4, 1], [7, 8]])).tolist() == [0, 2, 4]


def test_flips_against_an_imitation_harm_the_victim(victim):
    graph, scores, goal = victim.dataset.graph, victim.predictor().log_probabilities, goal_of(victim.dataset)
    imitation = Imitation(graph, scores(graph)[:, 0], scores(graph.with_edges(graph.edges[:0]))[:, 0])
    assert torch.allclose(imitation(graph), scores(graph), atol=1e-4)
    flips = ProbeSearch(imitation, graph, goal, Constraints(), 0).best(20, 15)
    assert goal.merit(scores(flips.apply(graph))) < goal.merit(scores(graph)) - 0.1


def test_node_costs_are_true_and_near_the_least_possible():
    dataset = generated(num_nodes=60, num_classes=3, num_features=30, words_per_node=4, mean_degree=3)
    predictor, graph, goal = Gcn(epochs=60).fit(dataset.task()), dataset.graph, goal_of(dataset)
    goal = replace(goal, nodes=goal.nodes[:16], labels=goal.labels[:16])

    def turns(node, edits):
        return predictor.predict(Flips(edits).apply(graph))[0, node] != dataset.labels[node]

    costs = node_costs(predictor, graph, goal, Constraints())
    assert [cost.node for cost in costs] == goal.nodes.tolist()
    assert {0, 1, 2} <= {cost.cost for cost in costs}
    missed = 0
    for cost in costs:
        assert turns(cost.node, cost.edits) and (cost.edits == cost.node).any(1).all()
        if cost.cost > 1:
            pairs = itertools.product([cost.node], set(range(graph.num_nodes)) - {cost.node})
            missed += any(turns(cost.node, torch.tensor([pair])) for pair in pairs)
    assert missed <= 1


def test_node_costs_obey_the_constraints(victim):
    dataset, limits = victim.dataset, Constraints(controlled=tuple(range(0, 150, 5)), add_only=True, max_per_node=2)
    costs = node_costs(victim.predictor(), dataset.graph, goal_of(dataset), limits)
    assert {cost.cost for cost in costs} == {None, 0, 1, 2}
    assert all(Rules(dataset.graph, limits).allows(cost.edits).all() for cost in costs if cost.cost)
