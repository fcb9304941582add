"""The meta-gradient of a linear GCN that runs on several channels and averages its logits."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.attacks.adaptive.stand_ins import Channel
from graphsiege.attacks.meta_objective import LogitGradient
from graphsiege.attacks.unrolled import UnrolledTraining
from graphsiege.graph.graph import Graph
from graphsiege.graph.normalize import inverse_sqrt
from graphsiege.graph.sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class DenseGradient:
    """The derivative by every pair, [N, N], in the form that the search in rounds reads."""

    matrix: Tensor
    graph: Graph

    def block(self, rows: Tensor, columns: Tensor) -> Tensor:
        return self.matrix.index_select(0, rows).index_select(1, columns)

    def edges_below(self, ceiling: float) -> tuple[Tensor, Tensor]:
        values = self.matrix[self.graph.edges.unbind(1)]
        return self.graph.edges[values < ceiling], values[values < ceiling]


def _by_pairs(channel: Channel, left: Tensor, right: Tensor) -> Tensor:
    """From left @ right.T, the gradient by the normalised matrix, to that by its pairs. See engine/scores.py."""
    scale, through = inverse_sqrt(channel.degree)[:, None], channel.propagation
    node_term = -((left * (through @ right)) + (right * (through @ left))).sum(1, keepdim=True) * scale.square() / 2
    half = torch.addmm(node_term, left * scale, (right * scale).T)
    return half + half.T


def channel_gradient(
    x: SparseMatrix,
    channels: list[Channel],
    train: Tensor,
    outer: LogitGradient,
    train_on: Callable[[Tensor], UnrolledTraining],
    through_training: bool,
) -> Tensor:
    """[N, N]. `train_on` trains the weights on the training nodes' embeddings."""
    share, views = 1 / len(channels), [channel.propagation for channel in channels]
    picks = x.values.new_zeros(x.shape[0], len(train)).scatter_(0, train[None], share)
    steps = [view @ picks for view in views]
    training = train_on(
        (x.T @ torch.stack([view @ step for view, step in zip(views, steps, strict=True)]).sum(0)).T.contiguous()
    )
    projected = x @ training.weights
    hiddens = [view @ projected for view in views]
    by_logits = share * outer(
        share * torch.stack([view @ hidden for view, hidden in zip(views, hiddens, strict=True)]).sum(0)
    )
    by_hiddens = [view @ by_logits for view in views]
    if through_training:
        by_projected = torch.stack([view @ by for view, by in zip(views, by_hiddens, strict=True)]).sum(0)
        by_walks = x @ training.backward(x.T @ by_projected).T
    total = x.values.new_zeros(())
    for channel, step, hidden, by_hidden in zip(channels, steps, hiddens, by_hiddens, strict=True):
        if channel.pull_back:
            left, right = [by_logits, by_hidden], [hidden, projected]
            if through_training:
                left, right = [*left, picks, step], [*right, channel.propagation @ by_walks, by_walks]
            total = channel.pull_back(_by_pairs(channel, torch.cat(left, 1), torch.cat(right, 1))).add_(total)
    return total.expand(x.shape[0], x.shape[0])
