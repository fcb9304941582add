import subprocess
import sys
from functools import partial

import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCN

import graphsiege
from graphsiege.attacks.peega import Peega
from graphsiege.defenses.custom import Custom
from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import InputError
from graphsiege.graph.flips import budget_for
from graphsiege.pipeline.audit import AuditSettings
from graphsiege.pipeline.limits import Limits
from tests.helpers import generated


def parts_of(dataset):
    return dataset.split.train, dataset.split.val, dataset.split.test


@pytest.fixture
def data(small):
    return Data(small.graph.x.dense.clone(), small.graph.edge_index, y=small.labels)


@pytest.mark.parametrize("flip", ["edges", "features", "both"])
def test_pyg_and_scipy_inputs_give_the_same_flips(small, data, flip):
    graph, split = small.graph, small.split
    matrices = (sp.lil_matrix(graph.adjacency.to_scipy()), graph.x.to_scipy(), small.labels.numpy())
    matrices += (split.train.numpy(), split.val.numpy(), split.test.numpy())
    flips, same = (graphsiege.attack(form, Peega(flip=flip, beta=0.5), rate=0.04) for form in (data, matrices))
    assert torch.equal(flips.edges, same.edges) and torch.equal(flips.features, same.features)
    poisoned, (adjacency, features, *_) = graphsiege.apply_flips(data, flips), graphsiege.apply_flips(matrices, flips)
    assert (adjacency != matrices[0]).nnz == 2 * len(flips.edges) and adjacency.nnz == poisoned.num_edges
    assert (features != matrices[1]).nnz == (poisoned.x != data.x).sum() == len(flips.features)
    assert torch.equal(data.x, graph.x.dense) and data.num_edges == 750


def test_matrices_may_have_masks_and_any_negative_label(small):
    labels = small.labels.index_fill(0, small.split.test[:5], -100).numpy()
    masks = [torch.isin(torch.arange(150), part).numpy() for part in parts_of(small)]
    matrices = (small.graph.adjacency.to_scipy(), None, labels)
    assert torch.equal(graphsiege.as_dataset((*matrices, *masks)).split.test, small.split.test[5:])
    assert graphsiege.as_dataset(matrices).labels.min() == -1


@pytest.mark.parametrize(
    ("place", "wrong", "message"),
    [
        (0, lambda adjacency: adjacency[:100, :100], "one label per node"),
        (0, lambda adjacency: adjacency[:100], "square"),
        (2, lambda labels: labels / 2, "whole numbers"),
        (2, lambda labels: 1 - torch.eye(3)[labels], "one label per node"),
        (5, lambda nodes: nodes + 1000, "nodes are 0 to 149"),
    ],
)
def test_matrices_that_do_not_fit_are_refused(small, place, wrong, message):
    matrices = [small.graph.adjacency.to_scipy(), None, small.labels, *parts_of(small)]
    matrices[place] = wrong(matrices[place])
    with pytest.raises(InputError, match=message):
        graphsiege.as_dataset(tuple(matrices))


def test_an_attack_without_labels_needs_none(small, data):
    unlabelled = Data(data.x, data.edge_index, train_mask=torch.isin(torch.arange(150), small.split.train))
    flips = graphsiege.attack(unlabelled, rate=0.02)
    assert torch.equal(flips.edges, graphsiege.attack(data, rate=0.02).edges)
    assert graphsiege.apply_flips(unlabelled, flips).num_edges != 750


def test_a_module_is_copied_and_trained_with_its_own_optimiser(data):
    module = GCN(45, 8, 2, 3)
    before = [parameter.clone() for parameter in module.parameters()]
    fitted = graphsiege.fit(data, Custom(model=module, epochs=30), runs=2)
    assert min(fitted.test_accuracy) > 0.6 and not torch.equal(*fitted.predict())
    assert all(map(torch.equal, before, module.parameters()))
    frozen = Custom(model=module, epochs=30, optimizer=partial(torch.optim.SGD, lr=0))
    assert graphsiege.fit(data, frozen, runs=1).test_accuracy[0] < 0.6
    with pytest.raises(InputError, match=r"logits of shape \(150, 3\)"):
        graphsiege.fit(data, GCN(45, 8, 2, 5))


def test_gnats_views_wrap_a_module(small):
    wrapped = Custom(model=partial(GCN, hidden_channels=16, num_layers=2), gnat=True, edge_weight=True)
    plain, weighted = (wrapped.replace(edge_weight=flag).prepare(small.graph).views for flag in (False, True))
    assert len(plain) == 3 and plain[2][0].shape[1] == weighted[2][1].sum() == 750 + 10 * 150
    assert graphsiege.fit(small, wrapped.replace(epochs=30), runs=1).test_accuracy[0] > 0.6


@pytest.mark.usefixtures("brief_surrogates")
def test_audit(data, tmp_path):
    settings = AuditSettings(rates=[0.01, 0.2], min_edits=70)
    verdict = graphsiege.audit(data, Gcn(epochs=30), out=tmp_path, settings=settings, runs=2)
    assert verdict.interval[0] < verdict.edits < 70 and "audit failed" in verdict.threshold_missed
    assert "found" in verdict.sentences[0] and verdict.sentences[0] in (tmp_path / "report.html").read_text()


def test_an_audit_picks_what_fits_a_large_graph():
    plan = AuditSettings().plan(generated(num_nodes=30_000, mean_degree=10), "gcn")
    assert list(plan.attacks) == ["random", "peega_parallel", "cluster_meta"]
    assert plan.attacks["cluster_meta"][0].revisions == 2 and "makes 2 of its 20 revisions" in " ".join(plan.choices)
    for name in ("gnat", "gnat_plus"):
        assert plan.defenses[name].changed() == {"max_reach": 16, "neighbour_search": "approximate"}
    assert all(words in " ".join(plan.choices) for words in ("metattack is left out", "bounded", "approximate neigh"))


def test_an_audit_trains_each_defense_where_it_can_be_hurt(small):
    met = {}
    for attacker, rate, defender in AuditSettings(rates=[0.1, 0.2]).plan(small, "gcn").jobs():
        met.setdefault(defender, {}).setdefault(attacker, []).append(rate)
    searches = ("peega", "metattack", "cluster_meta", "adaptive")
    assert met["gcn"] == {"none": [0], "random": [0.2, 0.1]} | {name: [0.2, 0.1] for name in searches}
    assert met["gnat"] == {"none": [0]} | {name: [0.2, 0.1] for name in searches}
    assert met["gnat_plus"] == {"none": [0]} | {name: [0.2] for name in searches}
    assert met["mlp"] == {"none": [0], "peega": [0.2, 0.1]}


def test_the_adaptive_attack_joins_if_all_its_searches_fit():
    dataset = generated(num_nodes=1250)
    assert "adaptive" in AuditSettings(seconds_per_attack=91).plan(dataset, "gcn").attacks
    plan = AuditSettings(seconds_per_attack=89).plan(dataset, "gcn")
    assert "adaptive" not in plan.attacks
    assert "adaptive is left out: all rates would take about 90 s" in " ".join(plan.choices)


def test_an_audit_stays_within_what_the_constraints_allow(small):
    plan = AuditSettings().plan(small, "gcn", Limits(controlled_nodes=range(10), max_per_node=3))
    assert [budget_for(rate, small.graph.num_edges) for rate in plan.attacks["peega"][1]] == [15, 7]


def test_the_library_needs_neither_hydra_nor_wandb():
    code = "import sys; sys.modules.update(hydra=None, wandb=None, omegaconf=None); import graphsiege.api"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
