from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from graphsiege.defenses.gcn import Gcn
from graphsiege.errors import InputError
from graphsiege.networks.gcn import GcnNetwork
from graphsiege.networks.replicas import Replicas, RunDropout
from graphsiege.numerics.randomness import derive_seed
from graphsiege.training.selection import BestEpochs

CPU = torch.device("cpu")


def test_replicas_equal_a_plain_loop_for_each_run(small):
    """With a large weight decay, which a mean over the runs' losses would magnify."""
    task, defender = small.task(), Gcn(dropout=0, epochs=40, weight_decay=0.05, lr=0.05)
    found, adjacency, x = (
        defender.fit(task, runs=3).log_probabilities(),
        small.graph.normalized.dense,
        small.graph.x.dense,
    )
    for run in range(3):
        start = GcnNetwork([45, 16, 3], 0, Replicas([derive_seed(0, run)], CPU)).run_state(0)
        w1, w2, b1, b2 = weights = [value.clone().requires_grad_() for value in start.values()]
        optimizer, lowest, highest = torch.optim.Adam(weights, lr=0.05, weight_decay=0.05), torch.inf, 0
        for epoch in range(41):
            logits = adjacency @ (adjacency @ x @ w1 + b1).relu() @ w2 + b2
            loss, hits = (
                cross_entropy(logits[task.val], task.val_labels),
                (logits[task.val].argmax(1) == task.val_labels).sum(),
            )
            if epoch and (loss < lowest or hits > highest):
                best, lowest, highest = logits, min(lowest, loss), max(highest, hits)
            optimizer.zero_grad()
            cross_entropy(logits[task.train], task.train_labels).backward()
            optimizer.step()
        assert_close(found[:, run], best.log_softmax(1), atol=1e-3, rtol=0)


def test_groups_give_the_same_runs(small, monkeypatch):
    defender = Gcn(epochs=30, patience=5)
    together = defender.fit(small.task(), runs=3)
    monkeypatch.setattr(
        "graphsiege.training.module.GROUP_BYTES",
        2.5 * defender.bytes_per_run(small.task(), defender.prepare(small.graph)),
    )
    apart = defender.fit(small.task(), runs=3)
    assert [len(group.seeds) for group in together.groups + apart.groups] == [3, 2, 1]
    assert_close(apart.log_probabilities(), together.log_probabilities(), atol=1e-4, rtol=0)


def test_a_run_that_has_lost_patience_keeps_its_best_epoch():
    network = GcnNetwork([1, 1], 0, Replicas([0, 1], CPU))
    best = BestEpochs(network, "loss", patience=2)
    for epoch, losses in enumerate([[3, 3], [4, 2], [5, 3], [0, 1], [0, 2], [0, 2]]):
        assert not best.all_stopped
        network.weights[0].data.fill_(epoch)
        best.update(torch.tensor(losses), torch.zeros(2))
    best.restore()
    assert best.all_stopped and network.weights[0].flatten().tolist() == [0, 3]


def test_dropout_masks_are_fair_and_fresh():
    dropout, ones = RunDropout(0.3, Replicas([0, 1], CPU)), torch.ones(50, 2, 4)
    masks = torch.stack([dropout(ones) for _ in range(600)])
    assert (masks.mean(0) - 1).abs().max() < 0.12 and abs((masks == 0).double().mean() - 0.3) < 0.02
    for first, second in ((masks[1:], masks[:-1]), (masks[:, 1:], masks[:, :-1]), (masks[:, :, 0], masks[:, :, 1])):
        assert abs(((first - 1) * (second - 1)).mean()) < 0.03


def test_fused_dropout_has_the_true_gradient(small):
    network = GcnNetwork([45, 8, 3], 0.5, Replicas([0], CPU))
    x, hops = focus = network.focus(Gcn().prepare(small.graph), small.split.train)
    found = network(focus)
    hidden = (hops[0][0] @ (x @ network.weights[0]) + network.biases[0]).relu()
    wanted = (
        hops[0][1] @ ((hidden * 2 * network.dropouts[0]._keep[: len(hidden)]) @ network.weights[1][:, 0])
        + network.biases[1]
    )
    assert_close(*(torch.autograd.grad(out.square().sum(), list(network.parameters())) for out in (found, wanted)))


def test_a_loss_that_is_not_finite_is_an_error(small):
    graph = replace(small.graph, x=small.graph.x.with_values(small.graph.x.values * 3e38))
    with pytest.raises(InputError, match="not finite"):
        Gcn().fit(replace(small, scaling="none").task(graph))


def test_ctrl_c_comes_through_lightning(small, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(GcnNetwork, "forward", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Gcn().fit(small.task())
