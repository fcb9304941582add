"""The meta-gradient of a linear GCN that runs on several channels and averages its logits."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.attacks.adaptive.stand_ins import Channel
from graphsiege.attacks.objectives.unrolled import UnrolledTraining
from graphsiege.graph.graph import Graph
from graphsiege.numerics.normalize import inverse_sqrt
from graphsiege.numerics.sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class DenseGradient:
    """The derivative by every pair, [N, N], in the form that the search in rounds reads."""

    matrix: Tensor
    graph: Graph

    def block(self, rows: Tensor, columns: Tensor) -> Tensor:
        return self.matrix.index_select(0, rows).index_select(1, columns)

    def at(self, pairs: Tensor) -> Tensor:
        return self.matrix[pairs.unbind(1)]

    def edges_below(self, ceiling: float) -> tuple[Tensor, Tensor]:
        values = self.at(self.graph.edges)
        return self.graph.edges[values < ceiling], values[values < ceiling]


def _by_pairs(channel: Channel, left: Tensor, right: Tensor) -> Tensor:
    """From left @ right.T, the gradient by the normalised matrix, to that by its pairs. See engine/scores.py."""
    scale, through = inverse_sqrt(channel.degree)[:, None], channel.propagation
    node_term = -((left * (through @ right)) + (right * (through @ left))).sum(1, keepdim=True) * scale.square() / 2
    half = torch.addmm(node_term, left * scale, (right * scale).T)
    return half + half.T


class LinearModel:
    """`train_on` trains the weights on the training nodes' embeddings."""

    def __init__(
        self, x: SparseMatrix, channels: list[Channel], train: Tensor, train_on: Callable[[Tensor], UnrolledTraining]
    ) -> None:
        self.x, self.channels = x, channels
        self.picks = x.values.new_zeros(x.shape[0], len(train)).scatter_(0, train[None], 1 / len(channels))
        self.steps = self._hop(self.picks)
        self.training = train_on((x.T @ self._added_hops(self.steps)).T.contiguous())
        self.projected = x @ self.training.weights
        self.hiddens = self._hop(self.projected)
        self.logits = self._added_hops(self.hiddens) / len(channels)

    def _hop(self, signal: Tensor) -> list[Tensor]:
        return [channel.propagation @ signal for channel in self.channels]

    def _added_hops(self, signals: list[Tensor]) -> Tensor:
        first, *rest = (channel.propagation @ signal for channel, signal in zip(self.channels, signals, strict=True))
        return sum(rest, first)

    def gradient(self, by_logits: Tensor, *, through_training: bool) -> Tensor:
        """By every pair, [N, N], from the gradient by `logits`."""
        x, by_logits = self.x, by_logits / len(self.channels)
        by_hiddens = self._hop(by_logits)
        if through_training:
            by_walks = x @ self.training.backward(x.T @ self._added_hops(by_hiddens)).T
        total = x.values.new_zeros(())
        for channel, step, hidden, by_hidden in zip(self.channels, self.steps, self.hiddens, by_hiddens, strict=True):
            if channel.pull_back:
                left, right = [by_logits, by_hidden], [hidden, self.projected]
                if through_training:
                    left, right = [*left, self.picks, step], [*right, channel.propagation @ by_walks, by_walks]
                total = channel.pull_back(_by_pairs(channel, torch.cat(left, 1), torch.cat(right, 1))).add_(total)
        return total.expand(x.shape[0], x.shape[0])
