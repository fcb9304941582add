import pytest
import torch
from torch.nn.functional import one_hot
from torch.testing import assert_close

from benchmarks import dense
from graphsiege.attacks.adaptive.gradient import LinearModel
from graphsiege.attacks.adaptive.stand_ins import StandIn
from graphsiege.attacks.adaptive.teachers import DiffusingTeachers
from graphsiege.attacks.objectives.meta import initial_weights
from graphsiege.attacks.objectives.unrolled import Descent, UnrolledTraining
from graphsiege.attacks.victim import Victim
from graphsiege.defenses.gat import Gat
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.gnat_plus import GnatPlus
from graphsiege.defenses.jaccard import Jaccard
from graphsiege.defenses.svd import Svd
from graphsiege.defenses.trusted_diffusion import TRUST_FLOOR, Trust, diffused_beliefs
from graphsiege.defenses.views import within_hops
from graphsiege.errors import NotApplicable
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import Goal
from graphsiege.pipeline.attack import Attack
from tests.helpers import generated, in_double, quick_attacker, quick_defender


@pytest.mark.parametrize("cleaner", [None, Jaccard(threshold=0.1)])
def test_gradient_through_the_filter_equals_autograd(cleaner):
    dataset = in_double(generated(num_nodes=50, num_classes=2, num_features=12, words_per_node=3))
    graph, train, labels = dataset.graph, dataset.split.train, one_hot(dataset.labels).double()
    x, weights = graph.x.dense, initial_weights(labels, (12, 4, 2), 0, 0)
    passes = (x @ x.T / (x.sum(1) + x.sum(1, keepdim=True) - x @ x.T) >= 0.1) | (cleaner is None)
    loss = dense.meta_loss(train, dataset.labels, lambda z: -(z.softmax(1) * labels).sum() / 50, *weights, 10)
    wanted, _ = dense.flip_scores(lambda a, x: loss(a * passes, x), graph.adjacency.dense, x)
    channels = StandIn(Gcn(cleaner=cleaner), graph)(graph)
    model = LinearModel(graph.x, channels, train, lambda z: UnrolledTraining(z, labels[train], *weights, Descent(10)))
    found = model.gradient(Goal(torch.arange(50)).confidence_gradient(labels)(model.logits), through_training=True)
    assert_close((found * (1 - 2 * graph.adjacency.dense)).fill_diagonal_(-torch.inf), wanted)


def test_two_hop_gradient_counts_the_pairs_that_a_flip_really_changes(small):
    graph, noise = small.graph, torch.randn(150, 150, generator=torch.Generator().manual_seed(0))
    by_view = (noise + noise.T).fill_diagonal_(0)
    (channel,) = StandIn(Gnat(views="t"), graph)(graph)
    found = channel.pull_back(by_view.clone())
    for pair in torch.cat([graph.edges[::9], torch.tensor([[3, node] for node in range(4, 40)])]):
        change = within_hops(Flips(pair[None]).apply(graph), 2).dense - within_hops(graph, 2).dense
        assert found[pair[0], pair[1]].item() == pytest.approx(
            ((change * by_view).sum() / 2 * (-1 if graph.has_edges(pair[None]) else 1)).item(), abs=1e-3
        )


def test_low_rank_gradient_is_the_projection(small):
    noise = torch.randn(150, 150, generator=torch.Generator().manual_seed(0))
    (channel,) = StandIn(Gcn(cleaner=Svd(rank=5)), small.graph)(small.graph)
    values, vectors = torch.linalg.eigh(small.graph.adjacency.dense)
    rest = vectors[:, values.abs().argsort()[:-5]]
    outside, gradient = rest @ rest.T, noise + noise.T
    assert_close(channel.pull_back(gradient), gradient - outside @ gradient @ outside, atol=1e-3, rtol=0)


def test_gradient_through_a_diffusing_teacher_equals_autograd():
    dataset = in_double(generated(num_nodes=50, num_classes=2, num_features=12, words_per_node=3))
    graph, task = dataset.graph, dataset.task()
    teachers = DiffusingTeachers(GnatPlus(restarts=(0.3,), rounds=2), task)
    (opinion,) = teachers.opinions(graph)
    found = teachers.gradient(opinion[range(50), dataset.labels].sum())
    change, trust = torch.zeros(50, 50).double().requires_grad_(), Trust(graph, teachers.descriptions)

    def step_for(beliefs):
        weights = trust.weighted(beliefs.detach()).dense - torch.eye(50)
        return dense.normalize(weights + change + change.T).__matmul__

    beliefs = diffused_beliefs(task, teachers.descriptions, step_for, 0.3, 2)
    (by_weights,) = torch.autograd.grad(beliefs[range(50), dataset.labels].sum(), change)
    assert_close(found, by_weights * teachers.likeness * (beliefs @ beliefs.T + TRUST_FLOOR))


@pytest.mark.usefixtures("brief_surrogates")
def test_it_depends_on_the_defender_and_refuses_unknown_ones(small, tmp_path):
    attack, found = Attack(attacker=quick_attacker("adaptive"), rate=0.02), set()
    for name in ("gcn", "svd", "gnat", "gnat_plus"):
        attacked = attack.plan(small, Victim(small, quick_defender(name))).run(tmp_path)
        assert not attacked.found.cached and len(attacked.flips.edges) == 7
        found.add(str(attacked.flips.edges.tolist()))
    assert len(found) == 4
    with pytest.raises(NotApplicable, match="stand-ins for gcn"):
        attack.plan(small, Victim(small, Gat())).run()
