import pytest
import torch
from torch.testing import assert_close

from graphsiege.defenses.gnat_plus import GnatPlus, teacher_weights
from graphsiege.defenses.trusted_diffusion import RIDGE, Descriptions, Trust
from graphsiege.graph.dataset import Task
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix
from tests.helpers import graph_of


def test_evidence_is_a_ridge_regression_without_the_node_itself():
    source = torch.Generator().manual_seed(0)
    points, beliefs = (torch.randn(30, width, generator=source).double() for width in (5, 3))
    targets, wanted = beliefs - beliefs.mean(0), []
    for node in range(30):
        rest, goal = (part[torch.arange(30) != node] for part in (points, targets))
        wanted.append(points[node] @ torch.linalg.solve(rest.T @ rest + RIDGE * torch.eye(5), rest.T @ goal))
    wanted = torch.stack(wanted)
    assert_close(Descriptions(points).evidence(beliefs), wanted / wanted.norm(dim=1).mean())


def test_trust_by_hand():
    points = torch.tensor([[1.0, 0], [1, 0], [0, 1]])
    weights = Trust(graph_of([[0, 1], [1, 2]], 3), Descriptions(points)).weighted(points).dense
    # The first edge ranks above half of the entries and joins one class. The second has the floor on both counts.
    alike, unlike = (0.5 + 0.3) / 1.3 * (1 + 0.3), 0.3 / 1.3 * 0.3
    assert_close(weights, torch.tensor([[1, alike, 0], [alike, 1, unlike], [0, unlike, 1]]))


def test_two_more_hits_give_a_teacher_e_times_the_weight():
    opinions = torch.eye(2)[torch.tensor([[0, 0, 0, 1], [0, 1, 1, 0]])]
    first, second = teacher_weights(opinions, torch.arange(3), torch.zeros(3))
    assert first / second == pytest.approx(torch.e)


@pytest.mark.parametrize("features", [True, False])
def test_it_distrusts_planted_edges(features):
    labels, source = torch.arange(200) % 2, torch.Generator().manual_seed(0)
    pairs = torch.randint(200, (2000, 2), generator=source)
    within = labels[pairs[:, 0]] == labels[pairs[:, 1]]
    words = torch.rand(200, 20, generator=source) < 0.05 + 0.3 * (torch.arange(20) % 2 == labels[:, None])
    clean = Graph.build(pairs[within], 200, SparseMatrix.from_dense(words.float()) if features else None)
    attacked = clean.with_edges(torch.cat([clean.edges, pairs[~within][:80]]))
    defender, nodes = GnatPlus(epochs=60), torch.arange(40)
    model = defender.fit(Task(attacked, 2, nodes[:20], labels[:20], nodes[20:], labels[20:40]))
    distrusted, planted = defender.distrusted_edges(model, attacked), Flips.between(clean, attacked).edges
    hits = (~clean.has_edges(distrusted)).sum()
    assert hits > 0.9 * len(distrusted) and hits > 0.6 * len(planted)
