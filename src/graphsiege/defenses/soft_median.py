"""Soft Median with graph diffusion."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gcn import GcnShape
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas, RunDropout, linear
from graphsiege.numerics.memory import block_rows, require_memory
from graphsiege.numerics.sparse import Pattern, SparseMatrix
from graphsiege.settings import DropoutRate
from graphsiege.training.trainable import Criterion

CACHED_ENTRIES = 2**17


@dataclass(frozen=True, eq=False)
class Diffusion:
    """For each row, its neighbours [rows, k] and their weights, which sum to 1."""

    neighbours: Tensor
    weights: Tensor


def diffusion(graph: Graph, alpha: float, k: int) -> Diffusion:
    """The k largest entries in each row of α (I − (1 − α) Â)⁻¹."""
    require_memory(16 * graph.num_nodes**2, graph.device, "Soft Median's diffusion", "defender=gnat is sparse")
    system = graph.normalized.with_values(graph.normalized.values.detach() * (alpha - 1)).dense
    system.diagonal().add_(1)
    weights, neighbours = torch.cholesky_inverse(torch.linalg.cholesky(system)).topk(min(k, graph.num_nodes))
    return Diffusion(neighbours, weights.clamp_(min=0) / weights.sum(1, keepdim=True))


class SoftMedianAggregation:
    """For one run and layer. The medians of the last call are checked first, since most are still right."""

    def __init__(self, rows: Diffusion, sources: int, temperature: float) -> None:
        neighbours, order = rows.neighbours.sort()
        self.neighbours, self.weights, self.temperature = neighbours, rows.weights.gather(1, order), temperature
        crow = torch.arange(len(neighbours) + 1, device=neighbours.device) * neighbours.shape[1]
        self.pattern = Pattern(crow, neighbours.flatten(), (len(neighbours), sources))
        self.holders: Tensor | None = None

    def _bisected(self, states: Tensor) -> Tensor:
        """A first guess of the holders, by bisection on the nodes' ranks, which is faster than sorting."""
        order = states.argsort(0)
        ranks, found = order.argsort(0).to(states), []
        size = max(1, CACHED_ENTRIES // (self.neighbours.shape[1] * states.shape[1]))
        for neighbours, weights in zip(self.neighbours.split(size), self.weights.split(size), strict=True):
            values = ranks.index_select(0, neighbours.flatten()).view(*neighbours.shape, -1)
            low, below = values.new_zeros(len(values), 1, values.shape[2]), torch.empty_like(values)
            for power in reversed(range(len(states).bit_length())):
                low += 2**power * (weights[:, None] @ torch.lt(values, low + 2**power, out=below) < 0.5)
            found.append(low[:, 0].long())
        return order.gather(0, torch.cat(found).clamp_(max=len(states) - 1))

    def median_holders(self, states: Tensor) -> Tensor:
        """[rows, width]: the neighbour at whose value the cumulative weight first reaches a half."""
        if self.holders is None:
            self.holders = self._bisected(states)
        size = block_rows(16 * self.neighbours.shape[1] * states.shape[1])
        for neighbours, weights, holders in zip(
            *(part.split(size) for part in (self.neighbours, self.weights, self.holders)), strict=True
        ):
            values = states.index_select(0, neighbours.flatten()).view(*neighbours.shape, -1)
            signs = (values - states.gather(0, holders)[:, None]).sign_()
            balance = (weights[:, None] @ signs)[:, 0]
            equal = 1 - (weights[:, None] @ signs.abs_())[:, 0]
            row, column = (balance.abs() >= equal).nonzero(as_tuple=True)
            order = values[row, :, column].argsort(1)
            place = (weights[row].gather(1, order).cumsum(1) < 0.5).sum(1, keepdim=True)
            holders[row, column] = neighbours[row].gather(1, order.gather(1, place))[:, 0]
        return self.holders

    def __call__(self, states: Tensor) -> Tensor:
        medians = states.gather(0, self.median_holders(states.detach()).clone())
        products = _SampledProducts.apply(self.pattern, medians, states).view_as(self.neighbours)
        lengths = states.square().sum(1).index_select(0, self.pattern.col).view_as(self.neighbours)
        squares = lengths + medians.square().sum(1, keepdim=True) - 2 * products
        distances = squares.clamp(min=1e-8).sqrt() / (self.temperature * states.shape[1] ** 0.5)
        return SparseMatrix(self.pattern, (self.weights.log() - distances).softmax(1).flatten()) @ states


class _SampledProducts(torch.autograd.Function):
    """`Pattern.sample`, with gradients."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(left, right)
        return pattern.sample(left, right).clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        (left, right), matrix = ctx.saved_tensors, SparseMatrix(ctx.pattern, grad.contiguous())
        return None, matrix @ right, matrix.T @ left


class SoftMedian(Defender, GcnShape):
    """Geisler et al. (NeurIPS 2021): on a diffused graph, neighbours far from their weighted median count less."""

    # Runs share no work here, and alone each can stop as soon as it has lost patience.
    runs_alone: ClassVar[bool] = True

    own_query_cost: ClassVar[float] = 80.0

    hidden: PositiveInt = 64
    alpha: DropoutRate = 0.15
    k: PositiveInt = 64
    temperature: PositiveFloat = 0.5
    weight_decay: NonNegativeFloat = 1e-3
    epochs: PositiveInt = 3000
    patience: PositiveInt | None = 50
    select: Criterion = "loss"

    def inputs(self, graph: Graph) -> tuple[SparseMatrix, Diffusion]:
        return graph.x, diffusion(graph, self.alpha, self.k)

    def network(self, task: Task, inputs: tuple[SparseMatrix, Diffusion], replicas: Replicas) -> "SoftMedianNetwork":
        return SoftMedianNetwork(self, inputs[0].shape[1], task.num_classes, replicas)


class SoftMedianNetwork(Network):
    """A single run."""

    def __init__(self, settings: SoftMedian, features: int, classes: int, replicas: Replicas) -> None:
        super().__init__(replicas)
        self.temperature = settings.temperature
        self.first, self.second = replicas.glorot(features, settings.hidden), replicas.glorot(settings.hidden, classes)
        self.first_bias, self.second_bias = (replicas.parameter(1, width, 0) for width in (settings.hidden, classes))
        self.dropout = RunDropout(settings.dropout, replicas)

    def focus(self, inputs: tuple[SparseMatrix, Diffusion], nodes: Tensor) -> tuple:
        x, full = inputs
        read, renumbered = full.neighbours[nodes].unique(return_inverse=True)
        first = SoftMedianAggregation(
            Diffusion(full.neighbours[read], full.weights[read]), x.shape[0], self.temperature
        )
        return x, first, SoftMedianAggregation(Diffusion(renumbered, full.weights[nodes]), len(read), self.temperature)

    def forward(self, focus: tuple) -> Tensor:
        x, first, second = focus
        hidden = self.dropout((first(linear(x, self.first)[:, 0])[:, None] + self.first_bias).relu())
        return second(linear(hidden, self.second)[:, 0])[:, None] + self.second_bias
