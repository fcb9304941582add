"""A GCN (Kipf and Welling, ICLR 2017) whose weights may be shared by several views of the graph."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import torch
from torch import Tensor, nn

from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas, RunDropout, linear
from graphsiege.numerics.dense import DenseMatrix
from graphsiege.numerics.sparse import Propagation, SparseMatrix


@dataclass(frozen=True)
class Views:
    """Features, and one normalised adjacency for each view."""

    x: SparseMatrix
    propagations: tuple[Propagation, ...]


def receptive_field(propagation: Propagation, nodes: Tensor, depth: int) -> list[Propagation]:
    """One map per layer, first layer first, each cut to the nodes that the next one reads."""
    hops = []
    for _ in range(depth - 1):
        hop, nodes = propagation.rows(nodes).compacted()
        hops.append(hop)
    return [propagation.rows(nodes), *reversed(hops)]


class Aggregates(DenseMatrix):
    """The first layer's map times the features, which leaves only the product with the weights."""


def _aggregated(hop: Propagation, x: SparseMatrix) -> Propagation:
    """With few features and many edges, it is cheaper to spread the features once than their projections each time."""
    if isinstance(hop, SparseMatrix | DenseMatrix) and math.prod(x.shape) < 2 * hop.values.numel():
        return Aggregates(hop @ x.dense)
    return hop


def mean_probability(logits: list[Tensor]) -> Tensor:
    """The logarithm of the views' average class probabilities."""
    if len(logits) == 1:
        return logits[0]
    return torch.stack(logits).log_softmax(-1).logsumexp(0) - math.log(len(logits))


class GcnNetwork(Network):
    """Layers of the given widths, uniform in ±1/sqrt(fan_out) as in DeepRobust, or by `fan_in` as in PyTorch."""

    def __init__(
        self,
        widths: list[int],
        dropout: float,
        replicas: Replicas,
        *,
        relu: bool = True,
        fan_in: bool = False,
    ) -> None:
        super().__init__(replicas)
        self.relu = relu
        layers = [(a, b, (a if fan_in else b) ** -0.5) for a, b in pairwise(widths)]
        self.weights = nn.ParameterList(replicas.parameter(a, b, bound) for a, b, bound in layers)
        self.biases = nn.ParameterList(replicas.parameter(1, b, bound) for _, b, bound in layers)
        self.dropouts = nn.ModuleList(RunDropout(dropout, replicas) for _ in widths[2:])

    def focus(self, inputs: Views, nodes: Tensor) -> tuple[SparseMatrix, list[list[Propagation]]]:
        return inputs.x, [receptive_field(view, nodes, len(self.weights)) for view in inputs.propagations]

    def lasting_focus(self, inputs: Views, nodes: Tensor) -> tuple[SparseMatrix, list[list[Propagation]]]:
        x, views = self.focus(inputs, nodes)
        return x, [[_aggregated(first, x), *rest] for first, *rest in views]

    def forward(self, focus: tuple[SparseMatrix, list[list[Propagation]]]) -> Tensor:
        x, views = focus
        projected = cache(lambda: linear(x, self.weights[0]))
        signals = (self.weights[0] if isinstance(hops[0], Aggregates) else projected() for hops in views)
        return mean_probability([self._propagate(signal, hops) for signal, hops in zip(signals, views, strict=True)])

    def _propagate(self, signal: Tensor, hops: list[Propagation]) -> Tensor:
        state = (hops[0] @ signal).add_(self.biases[0])
        for layer, hop in enumerate(hops[1:], 1):
            state = (hop @ self._next_input(state, layer)).add_(self.biases[layer])
        return state

    def _next_input(self, state: Tensor, layer: int) -> Tensor:
        dropout, weight = self.dropouts[layer - 1], self.weights[layer]
        assert isinstance(dropout, RunDropout)
        if not self.relu:
            return linear(dropout(state), weight)
        if dropout.active:
            # Autograd need not see the mask: ReLU passes no gradient where the result is zero.
            state.detach().mul_(dropout.mask(state))
        return linear(state.relu_(), weight * dropout.scale)
