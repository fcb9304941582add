"""The adaptive attack: its gradients against dense autograd, its search, and how it reads a defender."""

from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn.functional import normalize, one_hot
from torch.testing import assert_close
from torch_geometric.nn import GCNConv, GraphSAGE

from graphsiege.attacks.adaptive import ridge
from graphsiege.attacks.adaptive.adjacency import Adjacency, LowRankAdjacency
from graphsiege.attacks.adaptive.attacker import Adaptive
from graphsiege.attacks.adaptive.filters import PairFilter, PairMeasures, filter_of_cleaner
from graphsiege.attacks.adaptive.gradient import Change, PairGradient
from graphsiege.attacks.adaptive.imitation import RESIDUAL, Imitation, imitations
from graphsiege.attacks.adaptive.objective import Objective
from graphsiege.attacks.adaptive.search import within_budget
from graphsiege.attacks.adaptive.stand_ins import Diffusion, GnatViews, Hops, SeparateHops, StandIn
from graphsiege.attacks.adaptive.votes import Votes
from graphsiege.attacks.auto import Auto
from graphsiege.attacks.rules import Rules
from graphsiege.defenses.custom import Custom
from graphsiege.defenses.defender import Cleaner
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.jaccard import Jaccard
from graphsiege.defenses.votes import voted_logits
from graphsiege.errors import InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph
from graphsiege.pipeline.limits import Limits
from tests.helpers import DEFENDERS, generated, graph_of, in_double, planned, quick_defender, without_features

BRIEF = Adaptive(round_share=1, revisions=1)
NODES = torch.arange(50)


@pytest.fixture(scope="module")
def tiny():
    return in_double(generated(num_nodes=50, num_classes=3, num_features=12, words_per_node=3))


def gcn_matrix(a):
    looped = a + torch.eye(len(a))
    scale = looped.sum(1).rsqrt()
    return scale[:, None] * looped * scale


def mean_matrix(a):
    return a / a.sum(1, keepdim=True).clamp(min=1)


def by_pairs(loss, change):
    (gradient,) = torch.autograd.grad(loss, change)
    return gradient + gradient.T


def diffused(a):
    hop, own = 0.8 * gcn_matrix(a), 0.2 * torch.eye(len(a))
    return [hop @ (hop + own) + own]


@pytest.mark.parametrize(
    ("imitation", "matrices", "balanced"),
    [
        (Imitation(Hops()), lambda a: [gcn_matrix(a) @ gcn_matrix(a)], False),
        (Imitation(Hops(hops=1), (PairFilter("jaccard", 0.1),)), lambda a: [gcn_matrix(a)], False),
        (Imitation(Diffusion(hops=2, restart=0.2)), diffused, True),
        (
            Imitation(SeparateHops()),
            lambda a: [torch.eye(50).double(), 2 * mean_matrix(a), mean_matrix(a) @ mean_matrix(a)],
            False,
        ),
    ],
    ids=["gcn", "behind a filter", "balanced diffusion", "sage"],
)
def test_gradient_through_training_equals_dense_autograd(tiny, monkeypatch, imitation, matrices, balanced):
    monkeypatch.setattr(ridge, "TOLERANCE", 1e-10)
    graph, task, test = tiny.graph, replace(tiny.task(), balanced=balanced), tiny.split.test
    goal = Goal(test, tiny.labels[test], balanced=balanced)
    objective = Objective(imitation, task, goal, retrains=True, sharpness=2.0, steps=500)
    pairs, amounts = torch.tensor([[0, 49], graph.edges[3].tolist()]), torch.tensor([0.4, 0.7]).double()
    value, gradient = objective(pairs, amounts, 0)

    x, clean = graph.x.dense, graph.adjacency.dense
    passes = (x @ x.T / (x.sum(1) + x.sum(1, keepdim=True) - x @ x.T) >= 0.1) | (not imitation.filters)
    flipped, change = torch.zeros_like(clean), torch.zeros_like(clean).requires_grad_()
    flipped[pairs.unbind(1)] = amounts
    a = (clean + (flipped + flipped.T) * (1 - 2 * clean) + change) * passes
    z = torch.cat([matrix @ objective.ridge.x.dense for matrix in matrices(a)], 1)
    labels = one_hot(task.train_labels, 3).double()
    importance = labels @ (1 / labels.sum(0).clamp(min=1)) if balanced else torch.ones(len(labels)).double()
    weighted = z[task.train].T * importance / importance.sum()
    curvature = weighted @ z[task.train] + objective.ridge.penalty * torch.eye(z.shape[1]).double()
    scores = z @ torch.linalg.solve(curvature, weighted @ (labels - 1 / 3))
    beliefs = (2 * objective._standardised(scores)).softmax(1)
    loss = -goal.mean(beliefs[test, goal.labels])

    wanted = by_pairs(loss, change)
    assert value == pytest.approx(loss.item())
    assert_close(gradient.block(NODES, NODES), wanted, atol=1e-7, rtol=1e-5)
    assert_close(gradient.at(graph.edges.flip(1)), wanted[graph.edges.unbind(1)], atol=1e-7, rtol=1e-5)


def test_low_rank_gradient_is_the_projection(tiny):
    left, right = torch.randn(2, 50, 4, generator=torch.Generator().manual_seed(0)).double()
    adjacency = LowRankAdjacency(tiny.graph.adjacency, Change(), 5)
    product = adjacency @ right
    found = PairGradient((left * product).sum(), [adjacency.change]).block(NODES, NODES)
    values, vectors = torch.linalg.eigh(tiny.graph.adjacency.dense)
    rest = vectors[:, values.abs().argsort()[:-5]]
    outside, gradient = rest @ rest.T, left @ right.T + right @ left.T
    assert_close(product, (torch.eye(50) - outside) @ tiny.graph.adjacency.dense @ right, atol=1e-4, rtol=0)
    assert_close(found, gradient - outside @ gradient @ outside, atol=1e-4, rtol=0)


def test_gradient_through_the_votes_equals_autograd(tiny):
    votes, adjacency = Votes(GnatPlus(), tiny.task(), tiny.labels), Adjacency(tiny.graph.adjacency, Change())
    found = PairGradient(votes.logits(adjacency)[NODES, tiny.labels].sum(), [adjacency.change]).block(NODES, NODES)
    change = torch.zeros(50, 50).double().requires_grad_()
    logits = voted_logits(votes.features, tiny.graph.adjacency.dense + change, 1)
    assert_close(found, by_pairs(logits[NODES, tiny.labels].sum(), change))


@pytest.mark.parametrize("settings", [{}, {"k_t": 3, "views": "te"}, {"views": "t", "merge": True}])
def test_on_a_tree_the_stand_in_has_gnats_own_views(settings):
    x = torch.rand(20, 6, generator=torch.Generator().manual_seed(0))
    graph, gnat = graph_of([[node, (node - 1) // 2] for node in range(1, 20)], 20, x), Gnat(k_f=3, **settings)
    wanted = torch.stack([view @ (view @ x) for view in gnat.inputs(graph).propagations]).mean(0)
    assert_close(GnatViews.of(gnat, graph).scores(Adjacency(graph.adjacency, Change()), x), wanted)


def test_projection_spends_the_budget_and_fills_no_node_beyond_its_room():
    pairs, amounts = torch.tensor([[0, 1], [0, 2], [0, 3], [4, 5], [6, 7]]), torch.tensor([9, 8.5, 1, 0.6, 0.2])
    free, limited = (Rules(graph_of([], 8), Constraints(max_per_node=most)) for most in (None, 1))
    assert within_budget(pairs, amounts, 2, free).clamp(0, 1).tolist() == pytest.approx([1, 1, 0, 0, 0], abs=1e-4)
    found = within_budget(pairs, amounts, 2, limited).clamp(0, 1)
    assert found.tolist() == pytest.approx([0.75, 0.25, 0, 0.7, 0.3], abs=1e-4)


@pytest.mark.parametrize("name", DEFENDERS)
def test_every_defender_is_attacked(small, name):
    assert len(planned(BRIEF, small, quick_defender(name), rate=0.02).run().flips.edges) == 7


def test_without_features_the_communities_are_attacked(small):
    attacked = planned(BRIEF, without_features(small), GnatPlus(rounds=2), rate=0.02).run()
    assert len(attacked.flips.edges) == 7 and "votes" in attacked.found.details["stand_in"]


class DropHubEdges(Cleaner):
    def __call__(self, graph):
        return graph.with_edges(graph.edges[graph.degree[graph.edges].amax(1) <= 7])


class OwnJaccard(Jaccard):
    pass


class Pruning(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.first, self.second = GCNConv(in_channels, 16), GCNConv(16, out_channels)

    def forward(self, x, edge_index):
        edge_index = edge_index[:, normalize(x)[edge_index].prod(0).sum(1) > 0.21]
        return self.second(self.first(x, edge_index).relu(), edge_index)


def first_imitation(dataset, defender):
    return imitations(planned(BRIEF, dataset, defender).knowledge(), None, 0)[0]


def test_an_unknown_cleaner_gives_its_rule_away(small):
    graph, cleaner = small.graph, OwnJaccard(threshold=0.1)
    assert filter_of_cleaner(DropHubEdges(), graph) == [PairFilter("higher_degree", 7, at_most=True)]
    assert filter_of_cleaner(OwnJaccard(threshold=0), graph) == []
    (rule,) = first_imitation(small, Gcn(cleaner=cleaner)).filters
    assert torch.equal(rule.passes(PairMeasures(graph), *graph.edges.T), cleaner.keeps(graph.x, graph.edges))


def test_the_flips_get_past_a_filter_inside_an_unknown_module(small):
    attacked = planned(Adaptive(revisions=5, round_share=0.5), small, Custom(model=Pruning, epochs=20)).run()
    assert (normalize(small.graph.x.dense)[attacked.flips.edges].prod(1).sum(1) > 0.21).all()


def test_an_unknown_module_gets_a_stand_in_that_weighs_a_node_as_it_does(small):
    sage = Custom(model=lambda in_channels, out_channels: GraphSAGE(in_channels, 16, 2, out_channels), epochs=40)
    imitation = first_imitation(small, sage)
    assert imitation.stand_in in (SeparateHops(), RESIDUAL) and not imitation.filters


class OneHop(StandIn):
    def scores(self, adjacency, projected):
        return projected + adjacency.mean(projected)


class TooNarrow(StandIn):
    def scores(self, adjacency, projected):
        return adjacency.mean(projected)[:, :1]


def test_a_users_stand_in_is_the_one_attacked(small):
    own, usual = (planned(BRIEF.replace(stand_in=stand_in), small, Gcn()).run() for stand_in in (OneHop(), None))
    assert own.found.details == {"stand_in": "OneHop"} and not torch.equal(own.flips.edges, usual.flips.edges)
    with pytest.raises(InputError, match="must keep the shape"):
        planned(BRIEF.replace(stand_in=TooNarrow()), small, Gcn()).run()


def test_auto_tries_a_users_stand_in_beside_its_own(small):
    members = planned(Auto(stand_in=OneHop(), effort=0.1), small, Gcn(epochs=5)).run().found.details["members"]
    assert {"adaptive: OneHop", "adaptive: Hops"} <= set(members)


def test_only_the_oracle_depends_on_the_test_labels(small):
    other = replace(small, labels=small.labels.index_fill(0, small.split.test, 0))
    for oracle in (False, True):
        first, second = (planned(BRIEF.replace(oracle=oracle), data, Gcn()).run().flips for data in (small, other))
        assert torch.equal(first.edges, second.edges) != oracle


def test_candidates_differ_and_follow_the_effort(small):
    plan = planned(BRIEF, small, Gcn(cleaner=Jaccard()))
    job = plan.knowledge(), plan.budget, plan.constraints, 0
    found = dict(BRIEF.candidates(*job))
    assert len({str(flips.edges.tolist()) for flips in found.values()}) == 4 and "Hops" in found
    assert [name for name, _ in BRIEF.candidates(*job, effort=0.05)] == ["Hops jaccard>=0.01"]


def test_candidates_spend_what_is_allowed_on_a_directed_graph(small):
    plan = planned(BRIEF, small, Gcn(), limits=Limits(controlled_nodes=[20, 140], max_per_node=3))
    directed = Graph.build(small.graph.edges, 150, small.graph.x, directed=True)
    knowledge = replace(plan.knowledge(), graph=directed)
    _, flips = next(BRIEF.candidates(knowledge, 50, plan.constraints, 0))
    assert 4 <= len(flips.edges) <= 6 and set(flips.edges[:, 0].tolist()) == {20, 140}
