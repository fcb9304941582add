"""What every attacker in conf/ must do."""

from dataclasses import replace
from functools import cache

import pytest
import torch

from graphsiege.attacks.random import RandomFlips
from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.flips import Flips
from graphsiege.numerics.fingerprint import fingerprint
from graphsiege.pipeline.attack import Attack
from graphsiege.pipeline.limits import Limits
from graphsiege.pipeline.targets import Targets
from tests.helpers import ATTACKERS, generated, planned, quick_attacker

VICTIM = Gcn(epochs=30)
TARGETS = Targets(select="degree", min_degree=9, budget=2)
# These round a relaxed solution, stop where their actions run out, or find values at the end of their range.
MAY_SPEND_LESS = {"pgd", "minmax", "prbcd", "grbcd", "rl_s2v", "rewatt", "rwcs", "gc_rwcs", "infmax"}
# These return the best flips that they have seen.
MAY_SPEND_LESS |= {"probe", "white_box", "auto"}
# GF-Attack is known to be harmless. The query and feature attackers meet controls with their own access elsewhere.
NOT_AGAINST_RANDOM = {"random", "dice", "gf_attack", "rl_s2v", "rewatt"}

pytestmark = pytest.mark.usefixtures("brief_surrogates")


def run(name, dataset, rate=0.04, **settings):
    attacker = quick_attacker(name)
    settings.setdefault("targets", TARGETS if attacker.needs_targets else None)
    plan = planned(attacker, dataset, VICTIM, rate=None if settings["targets"] else rate, **settings)
    return plan, plan.run()


def content(flips):
    return {name: part.tolist() for name, part in flips.tensors().items()}


@pytest.mark.parametrize("name", ATTACKERS)
def test_contract(small, name):
    graph = small.graph

    def inputs():
        return fingerprint(graph.adjacency.col, graph.adjacency.values, graph.x.col, graph.x.values, small.labels)

    before, stream = inputs(), torch.random.get_rng_state()
    plan, attacked = run(name, small)
    assert inputs() == before
    assert torch.equal(stream, torch.random.get_rng_state())

    adjacency, threat = attacked.graph.adjacency.dense, plan.attacker.threat
    assert torch.equal(adjacency, adjacency.T) and not adjacency.diagonal().any()
    assert adjacency.unique().tolist() == [0, 1]
    edges, features = (adjacency != graph.adjacency.dense).sum() // 2, (attacked.graph.x.dense != graph.x.dense).sum()
    assert (threat.changes_edges or not edges) and (threat.changes_features or not features)
    assert (
        plan.budget / 2 <= edges + features <= plan.budget
        if name in MAY_SPEND_LESS
        else edges + features == plan.budget
    )

    # The same flips again: with every label that it may not see changed, and with a default device that has no data.
    visible = small.split.train[:0] if threat.labels == "none" else small.split.train
    if threat.victim in ("predictions", "scores", "weights"):
        visible = torch.cat([small.split.train, small.split.val])
    if threat.labels == "targets":
        visible = torch.cat([visible, plan.goal.nodes])
    labels = ((small.labels + 1) % 3).index_copy(0, visible, small.labels[visible])
    with torch.device("meta"):
        assert content(run(name, replace(small, labels=labels))[1].flips) == content(attacked.flips)


@pytest.mark.parametrize("name", ATTACKERS)
def test_constraints_are_obeyed_or_refused(small, name):
    protected = small.graph.edges[::2].tolist()
    limits = Limits(
        controlled_nodes=range(0, 150, 2), protected_edges=protected, max_per_node=2, fixed_features=range(30)
    )
    try:
        flips = run(name, small, limits=limits)[1].flips
    except NotApplicable:
        assert name in ("prbcd", "grbcd")
        return
    assert flips.cost() > 0
    assert (flips.edges % 2 == 0).any(1).all() and (flips.features[:, 0] % 2 == 0).all()
    assert not any(sorted(pair) in protected for pair in flips.edges.tolist())
    assert torch.bincount(torch.cat([flips.edges.flatten(), flips.features[:, 0]])).max() <= 2
    assert (flips.features[:, 1] >= 30).all()


@pytest.mark.parametrize(
    "name", ["peega", "gf_attack", "random", "metattack", "nettack", "peega_parallel", "cluster_meta"]
)
def test_each_target_gets_its_own_budget(small, name):
    plan, attacked = run(name, small, targets=TARGETS)
    touched = torch.cat([attacked.flips.edges.flatten(), attacked.flips.features[:, 0]])
    assert torch.bincount(touched, minlength=150)[plan.targets.nodes].tolist() == [2] * len(plan.targets.nodes)


def test_fixed_columns_do_not_trouble_an_attacker_that_sees_none():
    plan, attacked = run("random", generated(num_nodes=60, num_classes=2), 0.1, limits=Limits(fixed_features=[499]))
    assert len(attacked.flips.edges) == plan.budget == 12


def test_influencers_leave_the_targets_alone(small):
    attacker = quick_attacker("nettack").replace(influencers=2, features=True)
    plan = Attack(attacker=attacker, targets=TARGETS).plan(small)
    flips = plan.run().flips
    assert flips.cost() == plan.budget
    assert not torch.isin(torch.cat([flips.edges.flatten(), flips.features[:, 0]]), plan.targets.nodes).any()


@pytest.mark.parametrize(
    "name", ["peega", "metattack", "pgd", "random", "dice", "gf_attack", "cluster_meta", "prbcd", "rwcs"]
)
def test_an_impossible_budget_is_refused(small, name):
    with pytest.raises(InputError, match="budget"):
        run(name, small, rate=500)


@cache
def harder():
    return generated(num_nodes=240, num_classes=3, num_features=60, words_per_node=5, topic_share=0.3, label_noise=0)


def accuracy_after(plan, flips, mode):
    dataset = harder()
    attacked = flips.apply(dataset.graph)
    model = Gcn(epochs=60).fit(dataset.task(attacked if mode == "poisoning" else None), runs=4)
    nodes = dataset.split.test if plan.targets is None else plan.targets.nodes
    if plan.attacker == quick_attacker("meta_train"):
        # It attacks the fit to the training labels, which on a graph this small does not carry over to other nodes.
        return model.log_probabilities()[dataset.split.train, :, dataset.task().train_labels].mean()
    return (model.predict(attacked) == dataset.labels)[:, nodes].double().mean()


@pytest.mark.parametrize("name", sorted(set(ATTACKERS) - NOT_AGAINST_RANDOM))
def test_optimising_attacks_beat_random(name):
    targets = Targets(select="ids", ids=harder().split.test[:25].tolist(), budget=2) if name == "nettack" else None
    plan, attacked = run(name, harder(), 0.1, targets=targets)
    control = planned(RandomFlips(), harder(), targets=targets).run().flips
    mode = plan.attacker.default_mode
    assert accuracy_after(plan, attacked.flips, mode) < accuracy_after(plan, control, mode) - 0.01


@pytest.mark.parametrize("name", ["rl_s2v", "rewatt"])
def test_query_attackers_learn_and_their_queries_are_counted(name):
    dataset = harder()
    targets = Targets(select="ids", ids=dataset.split.test[:40].tolist(), budget=2) if name == "rl_s2v" else None
    victim, changed = VICTIM.fit(dataset.task()), {}
    for lr in (0, 0.01):
        attacker = quick_attacker(name).replace(episodes=120 if name == "rl_s2v" else 40, lr=lr)
        plan = planned(attacker, dataset, VICTIM, rate=None if targets else 0.2, targets=targets)
        attacked = plan.run()
        differs = (victim.predict(attacked.graph) != victim.predict())[0]
        changed[lr] = differs.sum() if targets is None else differs[plan.targets.nodes].sum()
        assert attacked.found.queries > attacker.episodes
    assert changed[0.01] > changed[0]


def test_rewiring_replaces_an_edge_by_one_two_hops_away(small):
    edges, graph = run("rewatt", small)[1].flips.edges, small.graph
    for (a, b), (also_a, c) in edges.view(-1, 2, 2).tolist()[:2]:
        adjacency = graph.adjacency.dense
        assert a == also_a and adjacency[a, b] and not adjacency[a, c] and adjacency[a] @ adjacency[c]
    assert Flips(edges).apply(graph).num_edges == graph.num_edges
