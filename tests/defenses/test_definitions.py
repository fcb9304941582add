"""Each defender against PyG's layers or a dense calculation of its definition."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, elu, normalize
from torch.testing import assert_close
from torch_geometric.nn import GATConv

from benchmarks import dense
from graphsiege.defenses.gat import Gat
from graphsiege.defenses.gcn import Gcn
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.gnnguard import GnnGuard
from graphsiege.defenses.jaccard import Jaccard
from graphsiege.defenses.mlp import Mlp
from graphsiege.defenses.prognn import ProGnn
from graphsiege.defenses.rgcn import Rgcn
from graphsiege.defenses.simpgcn import SimPGcn
from graphsiege.defenses.soft_median import SoftMedian
from graphsiege.defenses.stable import Stable
from graphsiege.defenses.svd import Svd
from graphsiege.errors import NotApplicable
from graphsiege.graph.diffusion import diffusion
from graphsiege.graph.graph import Graph
from graphsiege.graph.reach import normalized_within_hops, reached_share, within_hops
from graphsiege.networks.encoder import Encoder
from graphsiege.networks.gcn import Aggregates, GcnNetwork
from graphsiege.networks.replicas import Replicas
from graphsiege.numerics.normalize import normalized
from graphsiege.numerics.randomness import derive_seed, generator
from graphsiege.numerics.sparse import SparseMatrix
from tests.helpers import graph_of, without_features

NODES = torch.tensor([3, 20, 77, 149])
EYE = torch.eye(150)


@pytest.fixture(scope="module")
def real(small):
    """Real-valued features, whose similarities have no ties."""
    x = small.graph.x
    values = 0.5 + torch.rand(len(x.values), generator=torch.Generator().manual_seed(0))
    return small.with_graph(Graph.build(small.graph.edges, 150, x.with_values(values)))


def untrained(defender, dataset, seeds=(5, 6)):
    """The network, the last run's logits at NODES, and that run's weights."""
    inputs = defender.prepare(dataset.graph)
    network = defender.network(dataset.task(), inputs, Replicas(seeds, torch.device("cpu"))).eval()
    return network, network(network.focus(inputs, NODES))[:, -1], network.run_state(len(seeds) - 1)


def gcn(propagation, x, state, layers=2):
    for layer in range(layers):
        x = propagation @ (x.relu() if layer else x) @ state[f"weights.{layer}"] + state[f"biases.{layer}"]
    return x


@pytest.mark.parametrize("layers", [1, 2, 4])
def test_gcn_and_mlp(small, layers):
    graph = small.graph
    for defender, propagation in ((Gcn, dense.normalize(graph.adjacency.dense)), (Mlp, EYE)):
        _, logits, state = untrained(defender(layers=layers), small)
        assert_close(logits, gcn(propagation, graph.x.dense, state, layers)[NODES])


@pytest.mark.parametrize("merge", [False, True])
def test_gnat(real, merge):
    adjacency, x = real.graph.adjacency.dense, real.graph.x.dense
    topology = (torch.linalg.matrix_power(adjacency + EYE, 3) > 0).float() - EYE
    nearest = torch.zeros(150, 150).scatter(1, (normalize(x) @ normalize(x).T - 2 * EYE).topk(4).indices, 1)
    views = [topology, nearest.maximum(nearest.T), adjacency + 7 * EYE]
    views = [topology.maximum(views[1]) + 7 * EYE] if merge else views
    _, logits, state = untrained(Gnat(k_t=3, k_f=4, k_e=7, merge=merge), real)
    wanted = torch.stack([gcn(dense.normalize(view), x, state).softmax(1) for view in views]).mean(0)
    assert_close(logits.softmax(1), wanted[NODES])


def test_gnats_views_switch_off(small):
    assert list(Gnat(k_f=0).lettered_views(small.graph)) == list(Gnat().lettered_views(without_features(small).graph))
    assert list(Gnat(views="fe", k_e=0).lettered_views(small.graph)) == ["f"]
    with pytest.raises(NotApplicable, match="no feature view"):
        Gnat(views="tf").prepare(without_features(small).graph)


def test_bounded_topology_view_lies_between_one_and_two_hops(small):
    exact, bounded = (Gnat(max_reach=reach).topology_view(small.graph).adjacency.dense for reach in (None, 3))
    assert (small.graph.adjacency.dense <= bounded).all() and (bounded <= exact).all()
    assert 750 < bounded.sum() <= 750 + 2 * 3 * 150 < exact.sum()


def test_gat_equals_pygs(small):
    _, logits, state = untrained(Gat(hidden=5, heads=3), small)
    hidden = small.graph.x.dense
    for name, conv in (("first", GATConv(45, 5, heads=3)), ("second", GATConv(15, 3))):
        weight, source, target, bias = (state[f"{name}.{part}"] for part in ("weight", "source", "target", "bias"))
        conv.load_state_dict(
            {"lin.weight": weight.T, "att_src": source[None], "att_dst": target[None], "bias": bias[0]}
        )
        hidden = conv(elu(hidden) if name == "second" else hidden, small.graph.edge_index)
    assert_close(logits, hidden[NODES])


def test_jaccard_by_hand():
    graph = graph_of([[0, 1], [1, 2], [0, 2], [2, 3]], 4, [[1, 1, 0], [0, 1, 1], [0, 0, 1], [0, 0, 0]])
    assert Jaccard()(graph).edges.tolist() == [[0, 1], [1, 2]]
    assert Jaccard(threshold=0.5)(graph).edges.tolist() == [[1, 2]]
    with pytest.raises(NotApplicable, match="remove no edge"):
        Jaccard()(graph_of([[0, 1]], 2, [[0.5, 2], [1, -3]]))


def test_svd_equals_numpys(small):
    left, sizes, right = np.linalg.svd(small.graph.adjacency.dense.numpy())
    low_rank = torch.from_numpy(left[:, :12] * sizes[:12] @ right[:12])
    _, logits, state = untrained(Gcn(cleaner=Svd(rank=12)), small)
    assert_close(logits, gcn(dense.normalize(low_rank), small.graph.x.dense, state)[NODES], atol=1e-4, rtol=0)
    strongest = Svd(rank=12)(small.graph).edges
    assert_close(low_rank[strongest.unbind(1)].sum(), low_rank.triu(1).flatten().topk(375).values.sum())


def test_rgcn(small):
    defender = Rgcn(hidden=6, dropout=0, gamma=0.7, beta1=0.3, beta2=0.2)
    network, logits, state = untrained(defender, small)
    looped = small.graph.adjacency.dense + EYE
    for_means, for_variances = dense.normalize(looped - EYE), looped / looped.sum(0) / looped.sum(1, keepdim=True)
    m, v = elu(small.graph.x.dense @ state["first"][:, :6]), (small.graph.x.dense @ state["first"][:, 6:]).relu()
    mean, variance = for_means @ (m * (-0.7 * v).exp()), for_variances @ (v * (-1.4 * v).exp())
    wanted = for_means @ (elu(mean @ state["for_means"]) * (-0.7 * (variance @ state["for_variances"]).relu()).exp())
    assert_close(logits, wanted[NODES])
    network.train()(network.focus(defender.prepare(small.graph), NODES))
    divergence = ((m**2 + v - (v + 1e-8).log()) / 2).mean(1).sum()
    assert_close(network.penalty()[1], 0.3 * divergence + 0.2 * state["first"].square().sum())


@pytest.mark.parametrize("relu", [False, True])
def test_simpgcn(small, relu):
    defender, graph = SimPGcn(k=149, relu=relu, dropout=0), small.graph
    network, logits, state = untrained(defender, small)
    cosines = (normalize(graph.x.dense) @ normalize(graph.x.dense).T).fill_diagonal_(0)
    by_features = cosines / (cosines.sum(0) * cosines.sum(1, keepdim=True)).sqrt()

    def layer(h, name, f):
        gates = h @ state[f"{name}.gates"] + state[f"{name}.gate_bias"]
        a, b, c = (
            f(p @ h @ state[f"{name}.weight"] + state[f"{name}.bias"])
            for p in (graph.normalized.dense, by_features, EYE)
        )
        return gates[:, :1].sigmoid() * a + (1 - gates[:, :1].sigmoid()) * b + 0.1 * gates[:, 1:] * c

    hidden = layer(graph.x.dense, "first", torch.relu if relu else lambda h: h)
    assert_close(logits, layer(hidden, "second", lambda h: h)[NODES])
    inputs = defender.prepare(graph)
    network.train()(network.focus(inputs, NODES))
    i, j = inputs.differences.col.view(-1, 2).T
    guess = ((hidden[i] - hidden[j]).abs() @ state["head"] + state["head_bias"])[:, 0]
    assert_close(network.penalty()[1], 5 * (guess - cosines[i, j]).square().mean())
    assert_close(cosines[0, j[i == 0]].topk(5).values, cosines[0].topk(5).values)


def test_prognn_equals_the_algorithm_with_a_full_svd(small):
    defender, task = (
        ProGnn(epochs=3, lr=0.01, graph_lr=0.01, inner_steps=2, dropout=0, lam=0.01, beta=3, alpha=0.1),
        small.task(),
    )
    adjacency, x = small.graph.adjacency.dense, small.graph.x.dense
    state = {
        name: value.clone().requires_grad_()
        for name, value in untrained(defender, small, [derive_seed(0, 0)])[2].items()
    }
    s = state.pop("structure")
    on_graph = torch.optim.SGD([s], lr=0.01, momentum=0.9)
    on_weights = torch.optim.Adam(state.values(), lr=0.01, weight_decay=5e-4)

    def classification():
        return cross_entropy(gcn(dense.normalize(s), x, state)[task.train], task.train_labels)

    def descend(optimizer, loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    for _ in range(3):
        symmetric = (s + s.T) / 2
        scale = torch.diag((symmetric.sum(1) + 1e-3) ** -0.5)
        laplacian = scale @ (torch.diag(symmetric.sum(1)) - symmetric) @ scale
        descend(on_graph, torch.linalg.norm(s - adjacency) + classification() + 0.01 * torch.trace(x.T @ laplacian @ x))
        left, sizes, right = torch.linalg.svd(s.data)
        shrunk = left * (sizes - 0.03).clamp(min=0) @ right
        s.data = (shrunk.sign() * (shrunk.abs() - 0.001).clamp(min=0)).clamp(0, 1)
        for _ in range(2):
            descend(on_weights, classification())
    unvalidated = replace(task, val=task.val[:0], val_labels=task.val[:0])
    found = defender.fit(unvalidated).groups[0].network.run_state(0)
    assert_close(found, state | {"structure": s}, atol=2e-3, rtol=0)


def test_gnnguard(real):
    _, logits, state = untrained(GnnGuard(threshold=0.2), real)
    hidden, edges = real.graph.x.dense, real.graph.adjacency.dense
    for layer in range(2):
        cosines = normalize(hidden) @ normalize(hidden).T
        edges = edges * (cosines >= 0.2)
        weights = normalize(cosines * edges, p=1).exp() * edges + torch.diag((1 / (edges.sum(1) + 1)).exp())
        weights = weights / (weights.sum(1) * weights.sum(1, keepdim=True)).sqrt()
        hidden = weights @ hidden @ state[f"weights.{layer}"] + state[f"biases.{layer}"]
        hidden = hidden if layer else hidden.relu()
    assert_close(logits, hidden[NODES])


@pytest.mark.parametrize("temperature", [0.5, 1e9])
def test_soft_median_with_its_gradient(real, temperature):
    defender = SoftMedian(hidden=5, k=150, temperature=temperature)
    network, logits, _ = untrained(defender, real, [5])
    diffused = normalize(torch.linalg.inv(EYE - 0.85 * real.graph.normalized.dense).clamp(min=0), p=1)

    def aggregate(h):
        values, order = h.sort(0)
        medians = values.gather(0, (diffused[:, order].cumsum(1) < 0.5).sum(1))
        weights = (
            diffused
            * (
                -torch.cdist(medians, h, compute_mode="donot_use_mm_for_euclid_dist")
                / temperature
                / math.sqrt(h.shape[1])
            ).exp()
        )
        return (diffused if temperature > 1 else normalize(weights, p=1)) @ h

    wanted = aggregate(aggregate(real.graph.x.dense @ network.first[:, 0]).relu() @ network.second[:, 0])[NODES]
    assert_close(logits, wanted, atol=1e-3, rtol=0)
    assert_close(
        *(torch.autograd.grad(out.square().sum(), network.first)[0] for out in (logits, wanted)), atol=2e-3, rtol=0
    )


def test_stable_rebuilds_the_graph_from_its_embeddings(real):
    encoded, _ = Stable(width=16, encoder_epochs=30, cosine_threshold=0.6, jaccard_threshold=0).specialised(
        real.task(), 0
    )
    views, encoder, adjacency = encoded.prepare(real.graph), encoded.encoder, real.graph.adjacency.dense
    embedding = torch.prelu(
        dense.normalize(adjacency + EYE) @ real.graph.x.dense @ encoder.weight + encoder.bias, encoder.slope
    )
    assert_close(views.x.dense, embedding)
    cosines = normalize(embedding) @ normalize(embedding).T
    kept = adjacency * (cosines > 0.6)
    joined = kept.scatter(1, cosines.masked_fill(kept.sum(1) <= 1, -2).topk(3).indices, 1).fill_diagonal_(1)
    assert_close(
        views.propagations[0].dense, normalize(joined * (joined.sum(1) * joined.sum(1, keepdim=True)) ** 0.3, p=1)
    )


def test_stables_loss_and_gradients_equal_autograd_on_whole_embeddings(real):
    graph, source = real.graph, generator(0)
    encoder, shuffle = Encoder(graph.num_features, 8, source), torch.randperm(graph.num_nodes, generator=source)
    encoder.bias.data.normal_(std=0.1, generator=source)
    main, *views = (normalized(graph.with_edges(graph.edges[::step]).adjacency, 2) for step in (1, 2, 3))

    def embedding(propagation, x):
        return torch.prelu(propagation.dense @ x @ encoder.weight + encoder.bias, encoder.slope)

    summaries = [embedding(view, graph.x.dense).mean(0).sigmoid() for view in views]
    true, false = (
        sum(embedding(main, x) @ encoder.bilinear @ summary + encoder.offset for summary in summaries)
        for x in (graph.x.dense, graph.x.dense[shuffle])
    )
    wanted = -torch.cat([true.sigmoid(), 1 - false.sigmoid()]).log().mean()
    found = encoder.loss(graph.x, main, views, shuffle)
    assert_close(found, wanted)
    assert_close(*(torch.autograd.grad(loss, list(encoder.parameters())) for loss in (found, wanted)))


@pytest.mark.parametrize("alpha", [0.02, 0.15, 0.9])
def test_diffusion_keeps_the_largest_entries_of_the_inverse(real, alpha):
    inverse = torch.linalg.inv((EYE - (1 - alpha) * real.graph.normalized.dense).double()).float()
    found = diffusion(real.graph, alpha, 10)
    assert_close(found.weights, normalize(inverse.topk(10).values, p=1))
    assert_close(found.weights, normalize(inverse.gather(1, found.neighbours), p=1))


@pytest.mark.parametrize("hops", [1, 2, 3])
def test_the_topology_view_is_the_same_listed_or_in_full(real, hops):
    reached = (torch.linalg.matrix_power(real.graph.adjacency.dense + EYE, hops) > 0).float()
    assert_close(within_hops(real.graph, hops).dense, reached - EYE)
    assert_close(normalized_within_hops(real.graph, hops).values, dense.normalize(reached - EYE))
    assert reached_share(real.graph, hops) == pytest.approx(reached.mean().item())


def test_spreading_few_features_once_changes_no_logit_or_gradient(real):
    graph = real.graph.with_features(SparseMatrix.from_dense(real.graph.x.dense[:, :2] + 1))
    inputs, network = Gnat().prepare(graph), GcnNetwork([2, 8, 3], 0, Replicas([0, 1], graph.device))
    lasting = network.lasting_focus(inputs, NODES)
    assert any(isinstance(hops[0], Aggregates) for hops in lasting[1])
    logits = network(lasting), network(network.focus(inputs, NODES))
    assert_close(*logits)
    assert_close(*(torch.autograd.grad(out.square().sum(), list(network.parameters())) for out in logits))
