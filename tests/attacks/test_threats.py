"""New nodes, moved numbers and changed labels."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from torch.nn.functional import cosine_similarity, one_hot
from torch_geometric.data import Data
from torch_geometric.utils import scatter

import graphsiege
from graphsiege.attacks.inject import Inject
from graphsiege.attacks.label_flip import LabelFlip
from graphsiege.attacks.shift import Shift
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnnguard import GnnGuard
from graphsiege.defenses.jaccard import Jaccard
from graphsiege.defenses.prognn import ProGnn
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.perturbations.label_flips import LabelFlips
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.pipeline.limits import Limits
from graphsiege.pipeline.targets import Targets
from tests.helpers import OTHER_THREATS, generated, imbalanced, planned, quick_attacker

VICTIM = Gcn(epochs=30)
SIZE = 240
NUMBERS, COUNT, FLAG, CATEGORY = [0, 1, 2], 3, 4, [5, 6, 7]


@cache
def accounts():
    """Three numbers, a count, a flag and a category, of which the first four tell two classes apart."""
    dataset = generated(num_nodes=SIZE, num_classes=2, num_features=10, words_per_node=2, label_noise=0)
    source = torch.Generator().manual_seed(0)
    numbers = torch.randn(SIZE, 4, generator=source) + 0.6 * dataset.labels[:, None]
    parts = [
        numbers[:, :3] * torch.tensor([1, 50, 0.01]) + torch.tensor([0, 400, 0]),
        (6 * numbers[:, 3:] + 10).round().clamp(min=0),
        torch.rand(SIZE, 1, generator=source) < 0.5,
        one_hot(torch.randint(3, (SIZE,), generator=source)),
    ]
    x = SparseMatrix.from_dense(torch.cat([part.float() for part in parts], 1))
    return replace(dataset.with_graph(dataset.graph.with_features(x)), fixed_features=tuple(CATEGORY))


def as_data(dataset, edge_index=None):
    nodes = torch.arange(SIZE)
    masks = {f"{part}_mask": torch.isin(nodes, getattr(dataset.split, part)) for part in ("train", "val", "test")}
    edge_index = dataset.graph.edge_index if edge_index is None else edge_index
    return Data(x=dataset.graph.x.dense, edge_index=edge_index, y=dataset.labels, **masks)


def with_means(x, edge_index):
    return torch.cat([x, scatter(x[edge_index[0]], edge_index[1], dim_size=len(x), reduce="mean")], 1).numpy()


def accuracy(predictor, dataset, graph=None):
    return (
        (predictor.predict(graph)[:, :SIZE][:, dataset.split.test] == dataset.labels[dataset.split.test]).float().mean()
    )


def content(perturbation):
    return {name: part.tolist() for name, part in perturbation.tensors().items()}


@pytest.mark.parametrize("name", OTHER_THREATS)
def test_contract(name):
    dataset, attacker = accounts(), quick_attacker(name).replace(oracle=False)
    x, labels, stream = dataset.graph.x.values.clone(), dataset.labels.clone(), torch.random.get_rng_state()
    found = planned(attacker, dataset, VICTIM, budget=9).run().flips
    assert 5 <= found.cost() <= 9
    assert torch.equal(x, dataset.graph.x.values) and torch.equal(labels, dataset.labels)
    assert torch.equal(stream, torch.random.get_rng_state())

    # The same again: with the test labels changed, and with a default device that has no data.
    test = dataset.split.test
    other = replace(dataset, labels=labels.index_copy(0, test, 1 - labels[test]))
    with torch.device("meta"):
        assert content(planned(attacker, other, VICTIM, budget=9).run().flips) == content(found)


@pytest.mark.parametrize("defender", [VICTIM, GnnGuard(epochs=30), VICTIM.replace(cleaner=Jaccard())])
def test_new_nodes_look_real_pass_filters_and_do_harm(defender):
    dataset = generated(num_nodes=SIZE, num_classes=3, num_features=90, words_per_node=10, topic_share=0.3)
    plan = planned(Inject(edges_per_node=5, effort=0.3), dataset, defender, budget=98)
    attacked = plan.run()
    rows, (new, real), x = attacked.flips.new_nodes, attacked.flips.edges.T, dataset.graph.x.dense
    assert len(rows) == 20 and 90 <= len(new) <= 98 and torch.bincount(new).max() == 5
    assert rows.unique().tolist() == [0, 1]
    assert x.sum(1).min() <= rows.sum(1).min() and rows.sum(1).max() <= x.sum(1).max()
    assert cosine_similarity(rows[new - SIZE], x[real]).min() >= 0.1
    predictor = plan.victim.predictor()
    assert accuracy(predictor, dataset, attacked.graph) < accuracy(predictor, dataset) - 0.12


def test_new_nodes_have_valid_rows_and_obey_the_constraints():
    dataset, x = accounts(), accounts().graph.x.dense
    limits = Limits(controlled_nodes=range(0, SIZE, 4), max_per_node=2, fixed_features=[1])
    found = planned(Inject(effort=0.2), dataset, VICTIM, budget=500, limits=limits).run().flips
    rows, hosts = found.new_nodes, found.edges[:, 1]
    assert (hosts % 4 == 0).all() and torch.bincount(hosts).max() == 2
    assert (rows >= x.amin(0)).all() and (rows <= x.amax(0)).all()
    assert (rows[:, COUNT:] % 1 == 0).all() and (rows[:, 1] == x[:, 1].median()).all()
    assert (rows[:, CATEGORY].sum(1) == 1).all() and len(rows[:, CATEGORY].unique(dim=0)) > 1

    fixed = planned(Inject(effort=0.2), dataset, VICTIM, budget=20, limits=Limits(fixed_features=CATEGORY)).run().flips
    assert (fixed.new_nodes[:, CATEGORY].argmax(1) == x[:, CATEGORY].sum(0).argmax()).all()


@pytest.mark.parametrize("access", ["direct", "neighbours"])
def test_new_nodes_reach_targets(access):
    dataset = accounts()
    targets = Targets(select="ids", ids=dataset.split.test[:10].tolist(), budget=3, access=access)
    plan = planned(Inject(effort=0.2), dataset, VICTIM, targets=targets)
    attacked, nodes = plan.run(), dataset.split.test[:10]
    edges_at = torch.bincount(attacked.flips.edges[:, 1], minlength=SIZE)[nodes]
    assert edges_at.max() == (3 if access == "direct" else 0)
    before, after = (plan.victim.predictor().mean_probabilities(graph) for graph in (dataset.graph, attacked.graph))
    assert (before[nodes] - after[nodes]).gather(1, dataset.labels[nodes, None]).mean() > 0.02


@pytest.mark.parametrize("along", [True, False])
def test_new_edges_go_the_way_that_the_model_listens(along):
    data = as_data(accounts(), accounts().graph.edges.T)

    def model(x, edge_index):
        source, target = edge_index if along else edge_index.flip(0)
        score = x[:, 0] - 0.3 + scatter(x[source, 0] - 0.3, target, dim_size=len(x))
        return torch.stack([-score, score], 1)

    found = graphsiege.attack(data, Inject(effort=0.2), victim=graphsiege.Trained(model), budget=30)
    assert (found.edges[:, 0 if along else 1] >= SIZE).all()
    attacked = graphsiege.apply_flips(data, found)
    assert attacked.num_edges == data.num_edges + 30 and torch.equal(attacked.x[SIZE:], found.new_nodes)
    before, after = ((model(d.x, d.edge_index).argmax(1) == d.y)[d.test_mask].sum() for d in (data, attacked))
    assert after <= before - 25


@pytest.mark.parametrize(("attacker", "budget"), [(Inject(effort=0.3), 100), (Shift(effort=0.3), None)])
def test_trees_are_attacked_without_gradients(attacker, budget):
    data = as_data(accounts())
    trees = HistGradientBoostingClassifier(max_iter=15).fit(with_means(data.x, data.edge_index), data.y)
    victim = graphsiege.Trained(lambda x, edge_index: trees.predict_proba(with_means(x, edge_index)))
    attacked = graphsiege.apply_flips(data, graphsiege.attack(data, attacker, victim=victim, budget=budget))
    before, after = (
        np.mean(trees.predict(with_means(d.x, d.edge_index)[d.test_mask]) == d.y[d.test_mask].numpy())
        for d in (data, attacked)
    )
    assert after < before - 0.2


@pytest.mark.parametrize("defender", [VICTIM, ProGnn(epochs=12)])
def test_new_nodes_poison(defender, brief_surrogates):
    dataset = accounts()
    attacked = planned(Inject(effort=0.1), dataset, defender, budget=100, mode="poisoning").run()
    assert set(attacked.found.details["members"]) == {"scored nodes", "training nodes of 2 classes"}
    clean, poisoned = (accuracy(defender.fit(each.task()), dataset) for each in (dataset, attacked.dataset))
    assert poisoned < clean - 0.1


def test_a_model_with_data_for_each_node_cannot_get_new_ones():
    data, offsets = as_data(accounts()), torch.linspace(0, 1, SIZE)[:, None]

    def model(x, edge_index):
        return offsets * torch.from_numpy(with_means(x, edge_index)[:, 8:10])

    with pytest.raises(NotApplicable, match="has none for a new node"):
        graphsiege.attack(data, Inject(), victim=graphsiege.Trained(model, per_node_data=True), budget=3)


def test_shift_finds_the_best_move_against_a_linear_model():
    data, weights = as_data(accounts()), torch.tensor([1, -0.02, 100, 0.2, 1, 1, 0, 0])

    def model(x, edge_index):
        return torch.stack([torch.full_like(x[:, 0], -4.5), x @ weights], 1)

    found = graphsiege.attack(data, Shift(effort=0.2), victim=graphsiege.Trained(model), hide=1)
    reach = 0.5 * data.x.double().std(0, correction=0).float()
    reach[COUNT:] = reach[COUNT:].floor()
    best = (data.x - weights.sign() * reach).clamp(data.x.amin(0), data.x.amax(0))
    expected = torch.where((data.test_mask & (data.y == 1))[:, None], best, data.x)
    torch.testing.assert_close(graphsiege.apply_flips(data, found).x, expected)


def test_shift_obeys_budget_and_constraints():
    dataset = accounts()
    limits = Limits(controlled_nodes=range(0, SIZE, 2), max_per_node=2, fixed_features=[0])
    attacked = planned(Shift(size=3, effort=0.2), dataset, VICTIM, rate=0.05, limits=limits).run()
    moved = attacked.graph.x.dense != dataset.graph.x.dense
    assert moved.any(1).sum() == 12 and moved.sum(1).max() == 2
    assert not moved[1::2].any() and not moved[:, [0, *CATEGORY]].any()


def test_shift_refuses_what_would_do_nothing(small):
    with pytest.raises(NotApplicable, match="no feature can move"):
        planned(Shift(), small, VICTIM).run()
    with pytest.raises(InputError, match="no effect"):
        planned(Shift(), accounts(), VICTIM, targets=Targets(select="degree", min_degree=6, budget=2)).run()


def test_flipped_labels_do_more_harm_than_random_ones():
    dataset = generated(num_nodes=SIZE, num_classes=3, num_features=60, words_per_node=5, label_noise=0)
    attacked = planned(LabelFlip(), dataset, VICTIM, rate=0.25).run()
    known = torch.cat([dataset.split.train, dataset.split.val])
    assert len(attacked.changes.labels) == len(known) // 4 and torch.isin(attacked.changes.labels, known).all()
    control = LabelFlips(torch.stack([known, (dataset.labels[known] + 1) % 3], 1)[::4]).applied_to(dataset)
    ours, by_chance = (accuracy(VICTIM.fit(each.task(), runs=3), dataset) for each in (attacked.dataset, control))
    assert ours < by_chance - 0.1


def test_flipped_labels_hide_a_class_and_leave_it_in_both_parts():
    dataset = imbalanced()
    attacked = planned(LabelFlip(), dataset, VICTIM, rate=0.15, hide=1).run()
    split, labels = dataset.split, attacked.dataset.labels
    assert labels[split.train].any() and labels[split.val].any()
    rare = split.test[dataset.labels[split.test] == 1]
    clean, poisoned = (
        VICTIM.fit(each.task(), runs=3).predict()[:, rare].float().mean() for each in (dataset, attacked.dataset)
    )
    assert poisoned < clean / 2


def test_labels_cannot_be_flipped_after_training():
    with pytest.raises(NotApplicable, match="label_flip"):
        planned(LabelFlip(), accounts(), VICTIM, mode="evasion").run()
    with pytest.raises(NotApplicable, match="label_flip"):
        planned(LabelFlip(), accounts(), graphsiege.Trained(lambda x, edge_index: x[:, :2])).run()
