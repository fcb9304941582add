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
from graphsiege.attacks.random import RandomFlips
from graphsiege.attacks.threat import ThreatModel
from graphsiege.defenses.custom import Custom
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat import Gnat
from graphsiege.errors import InputError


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
    attacker = Peega(flip=flip, beta=1 if flip == "edges" else 0.5)
    flips, same = (graphsiege.attack(form, attacker, rate=0.04) for form in (data, matrices))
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


def test_an_attack_meets_the_model_that_fit_trains(data):
    seen = []

    class Asking(RandomFlips):
        @property
        def threat(self):
            return ThreatModel(victim="scores")

        def attack(self, knowledge, *rest):
            seen.append(knowledge.oracle.log_probabilities(knowledge.graph).exp().transpose(0, 1))
            return super().attack(knowledge, *rest)

    training = {"runs": 2, "seed": 3, "inductive": True}
    graphsiege.attack(data, Asking(), victim=Gcn(epochs=3), mode="evasion", **training)
    assert torch.equal(seen[0], graphsiege.fit(data, Gcn(epochs=3), **training).scores())


def test_a_setting_without_effect_is_pointed_out(data):
    with pytest.warns(UserWarning, match="Gnat: k_f has no effect, since views=te has no f"):
        graphsiege.fit(data, Gnat(views="te", k_f=5, epochs=1), runs=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: graphsiege.attack(data, "peega"), "attacker='peega'"),
        (lambda data: graphsiege.attack(data, Peega), "instance of Attacker"),
        (lambda data: graphsiege.attack(data, inductive=True), "need a victim"),
        (lambda data: graphsiege.fit(data, runs=2.5), "runs=2.5"),
        (lambda data: graphsiege.fit(data, seed=-1), "seed=-1"),
        (lambda data: graphsiege.audit(data, out="never", attackers=[Peega()]), "map names to attackers"),
    ],
)
def test_mistaken_arguments_are_named(data, call, message):
    with pytest.raises(InputError, match=message):
        call(data)


def test_the_library_needs_neither_hydra_nor_wandb():
    code = "import sys; sys.modules.update(hydra=None, wandb=None, omegaconf=None); import graphsiege.api"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
