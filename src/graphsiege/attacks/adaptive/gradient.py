"""The derivative of a loss by every pair of nodes, held as thin factors and never as an N x N matrix."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.numerics.sparse import Pattern

PairWeights = Callable[[Tensor, Tensor], Tensor]
"""How much of a flip reaches the model, for nodes [k] and [k], or for the block of nodes [rows, 1] and [1, columns]."""


def products(left: Tensor, right: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """left[first] · right[second], in either shape that `PairWeights` takes."""
    if first.dim() == 2:
        return left[first[:, 0]] @ right[second[0]].T
    size = len(left)
    keys, places = (first * size + second).unique(return_inverse=True)
    return Pattern.from_sorted(keys // size, keys % size, (size, size)).sample(left, right)[places]


class Change:
    """A change of the adjacency that is zero, and notes all that it is multiplied with.

    By the matrix in `matrix @ signal`, the derivative is that by the product times the signal. So a model that adds
    `change @ signal` to each such product gets its derivative by all pairs from autograd, in two thin factors.
    """

    def __init__(self, weights: PairWeights | None = None) -> None:
        self.weights = weights
        self.signals: list[Tensor] = []
        self.results: list[Tensor] = []

    def __matmul__(self, signal: Tensor) -> Tensor:
        self.signals.append(signal.detach())
        self.results.append(torch.zeros_like(signal, requires_grad=True))
        return self.results[-1]


@dataclass(frozen=True, eq=False)
class Term:
    """The symmetric matrix left @ right.T, with each entry times its pair's weight."""

    left: Tensor
    right: Tensor
    weights: PairWeights | None

    def __call__(self, first: Tensor, second: Tensor) -> Tensor:
        values = products(self.left, self.right, first, second)
        return values * self.weights(first, second) if self.weights else values


class PairGradient:
    """Of `loss`, by the weight of an undirected edge between any two nodes."""

    def __init__(self, loss: Tensor, changes: list[Change]) -> None:
        results = [result for change in changes for result in change.results]
        found = iter(torch.autograd.grad(loss, results, allow_unused=True))
        self.terms: list[Term] = []
        self.leverage = torch.zeros_like(results[0][:, 0])
        """For each node, about the mean square of the derivatives by its pairs."""
        for change in changes:
            used = [(by_result, signal) for signal in change.signals if (by_result := next(found)) is not None]
            if used:
                by_results, signals = (torch.cat(parts, 1) for parts in zip(*used, strict=True))
                left, right = torch.cat([by_results, signals], 1), torch.cat([signals, by_results], 1)
                self.terms.append(Term(left, right, change.weights))
                self.leverage += by_results.square() @ signals.square().mean(0)

    def at(self, pairs: Tensor) -> Tensor:
        return self._sum(pairs[:, 0], pairs[:, 1])

    def block(self, rows: Tensor, columns: Tensor) -> Tensor:
        return self._sum(rows[:, None], columns[None])

    def _sum(self, first: Tensor, second: Tensor) -> Tensor:
        one, *rest = (term(first, second) for term in self.terms)
        return sum(rest, one)
