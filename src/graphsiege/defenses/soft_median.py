"""Soft Median with graph diffusion."""

from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gcn import GcnShape
from graphsiege.graph.dataset import Task
from graphsiege.graph.diffusion import Diffusion, diffusion
from graphsiege.graph.graph import Graph
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas, RunDropout, linear
from graphsiege.numerics.medians import WeightedMedians
from graphsiege.numerics.sparse import Pattern, SparseMatrix
from graphsiege.training.trainable import Criterion


class SoftMedianAggregation:
    """For one layer."""

    def __init__(self, rows: Diffusion, sources: int, temperature: float) -> None:
        self.neighbours, order = rows.neighbours.sort()
        weights = rows.weights.gather(1, order)
        self.log_weights, self.temperature = weights.log(), temperature
        crow = torch.arange(len(weights) + 1, device=weights.device) * weights.shape[1]
        self.pattern = Pattern(crow, self.neighbours.flatten(), (len(weights), sources))
        self.medians = WeightedMedians(self.neighbours, weights)

    def __call__(self, states: Tensor) -> Tensor:
        medians = states.gather(0, self.medians.holders(states.detach()))
        products = _SampledProducts.apply(self.pattern, medians, states).view_as(self.neighbours)
        lengths = states.square().sum(1).index_select(0, self.pattern.col).view_as(self.neighbours)
        squares = lengths + medians.square().sum(1, keepdim=True) - 2 * products
        distances = squares.clamp(min=1e-8).sqrt() / (self.temperature * states.shape[1] ** 0.5)
        return SparseMatrix(self.pattern, (self.log_weights - distances).softmax(1).flatten()) @ states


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


SoftMedianInputs = tuple[SparseMatrix, Diffusion, SoftMedianAggregation]
"""The first layer's aggregation is over all nodes, since the neighbours of even a few labelled ones are nearly all."""


class SoftMedian(Defender, GcnShape):
    """Geisler et al. (NeurIPS 2021): on a diffused graph, neighbours far from their weighted median count less."""

    # Runs share no work here, and alone each can stop as soon as it has lost patience.
    runs_alone: ClassVar[bool] = True

    own_query_cost: ClassVar[float] = 30.0

    hidden: PositiveInt = 64
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The restart probability of personalised PageRank."""
    k: PositiveInt = 64
    temperature: PositiveFloat = 0.5
    weight_decay: NonNegativeFloat = 1e-3
    epochs: PositiveInt = 3000
    patience: PositiveInt | None = 50
    select: Criterion = "loss"

    def inputs(self, graph: Graph) -> SoftMedianInputs:
        diffused = diffusion(graph, self.alpha, self.k)
        return graph.x, diffused, SoftMedianAggregation(diffused, graph.num_nodes, self.temperature)

    def network(self, task: Task, inputs: SoftMedianInputs, replicas: Replicas) -> "SoftMedianNetwork":
        return SoftMedianNetwork(self, inputs[0].shape[1], task.num_classes, replicas)


class SoftMedianNetwork(Network):
    """A single run."""

    def __init__(self, settings: SoftMedian, features: int, classes: int, replicas: Replicas) -> None:
        super().__init__(replicas)
        self.temperature = settings.temperature
        self.first, self.second = replicas.glorot(features, settings.hidden), replicas.glorot(settings.hidden, classes)
        self.first_bias, self.second_bias = (replicas.parameter(1, width, 0) for width in (settings.hidden, classes))
        self.dropout = RunDropout(settings.dropout, replicas)

    def focus(self, inputs: SoftMedianInputs, nodes: Tensor) -> tuple:
        x, diffused, first = inputs
        rows = Diffusion(diffused.neighbours[nodes], diffused.weights[nodes])
        return x, first, SoftMedianAggregation(rows, x.shape[0], self.temperature)

    def forward(self, focus: tuple) -> Tensor:
        x, first, second = focus
        hidden = self.dropout((first(linear(x, self.first)[:, 0])[:, None] + self.first_bias).relu())
        return second(linear(hidden, self.second)[:, 0])[:, None] + self.second_bias
