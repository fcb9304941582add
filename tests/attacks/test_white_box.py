"""Gradients through the victim itself."""

from dataclasses import replace

import pytest
import torch
from torch import nn
from torch_geometric.nn import GAT, GCN, GIN, GraphSAGE

from benchmarks.outside_models import Residual
from graphsiege.attacks.auto.zero_degree import degree_gradient, zero_degree_flips
from graphsiege.attacks.engine.block import partly_flipped
from graphsiege.attacks.victim import Victim
from graphsiege.attacks.white_box import WhiteBox, through_weighted_sums
from graphsiege.defenses.custom import Custom
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.svd import Svd
from graphsiege.defenses.trained import Trained
from graphsiege.errors import NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.edge_list import EdgeList
from graphsiege.graph.similarity import cosine, remembered
from tests.attacks.test_probe import attacked, forest_on
from tests.helpers import generated, quick_defender

WHITE_BOX = WhiteBox(oracle=True, effort=0.25)
MODULES = {
    "gcn": lambda: GCN(45, 8, 2, 3),
    "sage": lambda: GraphSAGE(45, 8, 2, 3),
    "gat": lambda: GAT(45, 8, 2, 3, heads=2),
    "gin": lambda: GIN(45, 8, 2, 3),
    "by hand": lambda: ByHand(),
}


class ByHand(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.rest = nn.Linear(45, 32), Residual(3)

    def forward(self, x, edge_index):
        return self.rest(self.encoder(x), edge_index)


def some_pairs(graph):
    pairs = torch.cat([graph.edges[::40], torch.tensor([[0, 77], [3, 120], [3, 149], [50, 51]])])
    assert not graph.has_edges(pairs[-4:]).any()
    return pairs


def check_relaxation(graph, scores, relaxed_scores):
    """Whole shares must give the scores of the flipped graph, and the gradient must be that of a small step."""
    pairs = some_pairs(graph)
    flipped = torch.arange(len(pairs)) % 2 == 0
    whole = relaxed_scores(partly_flipped(graph, pairs, flipped.float().requires_grad_()))
    assert torch.allclose(whole, scores(graph.toggled(pairs[flipped])), atol=1e-4)

    def total(shares):
        return relaxed_scores(partly_flipped(graph, pairs, shares.requires_grad_()))[:, :, 0].double().sum()

    half = torch.full((len(pairs),), 0.5)
    (gradient,) = torch.autograd.grad(total(half), half)
    steps = [
        (total(half.detach() + step) - total(half.detach() - step)) / 0.04 for step in 0.02 * torch.eye(len(pairs))
    ]
    assert gradient.any() and (gradient - torch.stack(steps)).norm() < 0.1 * gradient.norm()


@pytest.mark.parametrize("name", MODULES)
def test_modules_without_edge_weights_get_exact_ones(small, name):
    torch.manual_seed(0)
    predictor = Trained(MODULES[name]()).fit(small.task())
    check_relaxation(small.graph, predictor.log_probabilities, lambda graph: through_weighted_sums(predictor, graph))


def test_a_module_that_we_train_on_one_way_edges_gets_exact_weights(small):
    graph = replace(small.graph, given=EdgeList(small.graph.edges.T))
    predictor = Custom(model=GCN(45, 8, 2, 3, act="tanh"), epochs=2).fit(small.task(graph))
    check_relaxation(graph, predictor.log_probabilities, lambda graph: through_weighted_sums(predictor, graph))


@pytest.mark.parametrize("name", ["gcn", "gat", "jaccard", "gnnguard", "rgcn", "simpgcn"])
def test_defenders_follow_partial_edges(small, name):
    predictor = quick_defender(name).fit(small.task())
    check_relaxation(small.graph, predictor.log_probabilities, predictor.differentiable)


@pytest.mark.parametrize(
    "defender", [Gcn(epochs=40), Gcn(epochs=40, cleaner=Svd(rank=20)), Custom(model=GraphSAGE(45, 8, 2, 3), epochs=40)]
)
def test_it_harms_the_victim(small, defender):
    assert attacked(Victim(small, defender), WHITE_BOX, budget=20)[1] > 0.07


def test_without_a_gradient_it_does_not_apply(small):
    torch.manual_seed(0)
    for defender in (forest_on(small), Trained(GraphSAGE(45, 8, 2, 3, aggr="max")), quick_defender("soft_median")):
        with pytest.raises(NotApplicable, match="gradient"):
            attacked(Victim(small, defender), WHITE_BOX, budget=20)


def test_a_degree_near_zero_breaks_the_low_rank_defense():
    dataset = generated(num_nodes=300, num_classes=3, num_features=45, words_per_node=6)
    cleaner = Svd(rank=12)
    tries = [zero_degree_flips(cleaner, dataset.graph, 60, Constraints(add_only=True), seed) for seed in range(3)]
    flips = min(tries, key=lambda flips: cleaner(flips.apply(dataset.graph)).degree_with_loops.abs().min())
    graph = flips.apply(dataset.graph)
    assert graph.num_edges == dataset.graph.num_edges + len(flips.edges) <= dataset.graph.num_edges + 60
    assert cleaner(graph).degree_with_loops.abs().min() < 1e-3
    right = [Gcn(cleaner=cleaner, epochs=40).fit(dataset.task()).predict(g) == dataset.labels for g in (None, graph)]
    assert right[1].float().mean() < right[0].float().mean() - 0.2


def test_the_gradient_of_a_low_rank_degree_is_that_of_the_dense_decomposition(small):
    adjacency = small.graph.adjacency.dense.double().requires_grad_()
    values, vectors = torch.linalg.eigh((adjacency + adjacency.T) / 2 + torch.diag(1e-7 * torch.arange(150)))
    kept = values.abs().topk(10).indices
    (expected,) = torch.autograd.grad((vectors[7, kept] * values[kept]) @ vectors[:, kept].sum(0), adjacency)
    left, right = degree_gradient(small.graph.adjacency, Svd(rank=10)(small.graph).right, 7)
    assert (left @ right.T - 2 * expected).norm() < 0.02 * expected.norm()


def test_remembered_similarities_are_the_same(small):
    graph = small.graph
    for changed in (graph, graph.toggled(some_pairs(graph)), graph):
        for pairs in (changed.edge_index.T, changed.edges.flip(0)):
            assert torch.equal(remembered(cosine, graph.x, pairs), cosine(graph.x, pairs))
