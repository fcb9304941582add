"""RUNG, GRAND and GPRGNN against dense calculations of their definitions, with gradients by the adjacency."""

import pytest
import torch
from torch.testing import assert_close

from graphsiege.defenses.gprgnn import GprGnn
from graphsiege.defenses.grand import Grand
from graphsiege.defenses.rung import Rung
from graphsiege.graph.graph import Graph
from graphsiege.networks.replicas import Replicas
from tests.helpers import configured

EYE = torch.eye(150)


def perceptron(x, state):
    hidden = (x @ state["perceptron.first"] + state["perceptron.first_bias"]).relu()
    return hidden @ state["perceptron.second"] + state["perceptron.second_bias"]


def powers(adjacency, highest):
    scale = (adjacency + EYE).sum(1).rsqrt()
    return [torch.linalg.matrix_power(scale[:, None] * (adjacency + EYE) * scale, k) for k in range(highest + 1)]


def dense_rung(adjacency, x, state):
    degree, normalised = adjacency.sum(1, keepdim=True) + 1, powers(adjacency, 1)[1]
    states = start = perceptron(x, state)
    for _ in range(10):
        scaled = states / degree.sqrt()
        distances = ((scaled[:, None] - scaled).square().sum(2) + 0.01).sqrt()
        weights = (1 / (2 * distances) - 1 / (2 * 0.3)).clamp(min=0) * (1 - EYE)
        total = (weights * adjacency).sum(1, keepdim=True) / degree + 1 / 9
        states = ((weights * normalised) @ states + start / 9) / total
    return states


def dense_grand(adjacency, x, state):
    return perceptron(sum(powers(adjacency, 8)) / 9 @ x, state)


def dense_gprgnn(adjacency, x, state):
    gammas = [0.1 * 0.9**k for k in range(10)] + [0.9**10]
    return sum(gamma * power for gamma, power in zip(gammas, powers(adjacency, 10), strict=True)) @ perceptron(x, state)


def network_of(defender, dataset):
    return defender.network(dataset.task(), defender.prepare(dataset.graph), Replicas((5, 6), torch.device("cpu")))


@pytest.mark.parametrize(
    ("defender", "reference"), [(Rung(gamma=0.3), dense_rung), (Grand(), dense_grand), (GprGnn(), dense_gprgnn)]
)
def test_scores_and_gradients_on_a_weighted_graph(small, defender, reference):
    graph, network = small.graph, network_of(defender, small).eval()
    # Large features set some edges' ends further apart than RUNG's gamma.
    x = graph.x.with_values(5 * graph.x.values)
    free = torch.rand(150, 150, generator=torch.Generator().manual_seed(0)).requires_grad_()
    weights = (free + free.T) / 2 * graph.adjacency.dense
    weighted = Graph(graph.adjacency.with_values(weights[graph.adjacency.row, graph.adjacency.col]), x)
    found = network(network.focus(defender.prepare(weighted), torch.arange(150)))[:, 1]
    wanted = reference(weights, x.dense, network.run_state(1))
    assert_close(found, wanted, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(logits.square().sum(), free, retain_graph=True)[0] for logits in (found, wanted)]
    assert_close(*gradients, atol=1e-3, rtol=1e-3)
    assert gradients[1].abs().max() > 0.05


def test_grands_consistency_loss(small):
    defender, graph, nodes = Grand(dropout=0, samples=3, lam=2), small.graph, torch.arange(150)
    network, twin = network_of(defender, small), network_of(defender, small)
    logits = network(network.focus(defender.prepare(graph), nodes))
    kept = twin.node_dropout(torch.ones(150, 2, 3))[:, 1]
    assert set(kept.unique().tolist()) == {0, 2}
    versions = [dense_grand(graph.adjacency.dense, graph.x.dense * k[:, None], network.run_state(1)) for k in kept.T]
    beliefs = torch.stack(versions).softmax(2)
    sharpened = (2 * beliefs.mean(0).log()).softmax(1)
    assert_close(logits[:, 1], versions[0])
    assert_close(network.penalty()[1], 2 * (beliefs - sharpened).square().sum() / (3 * 150))


def test_gprgnn_does_not_decay_its_hop_weights(small):
    network = network_of(GprGnn(), small)
    decays = {
        id(parameter): group["weight_decay"]
        for group in GprGnn().make_optimizer(network.parameters()).param_groups
        for parameter in group["params"]
    }
    assert decays.pop(id(network.gammas)) == 0 and list(decays.values()) == [5e-4] * 4


@pytest.mark.parametrize(("name", "least"), [("rung", 0.82), ("grand", 0.82), ("gprgnn", 0.82), ("edge_free", 0.74)])
def test_accuracy_on_cora(public_data, name, least):
    cora = configured("dataset", "cora").load(public_data("cora.npz", "cora_prognn_splits.json"))
    classes = configured("defender", name).fit(cora.task(), runs=2).predict()
    assert (classes == cora.labels)[:, cora.split.test].double().mean() > least
