"""RUNG."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from graphsiege.defenses.defender import Defender
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.features import DroppableFeatures
from graphsiege.networks.network import Network
from graphsiege.networks.perceptron import Perceptron
from graphsiege.networks.replicas import Replicas
from graphsiege.numerics.sparse import Pattern, SparseMatrix
from graphsiege.settings import DropoutRate

# Added to each squared distance, as in the authors' code, so that equal states do not get an infinite weight.
SMOOTHING = 0.01


@dataclass(frozen=True, eq=False)
class Incidence:
    """A graph by its edges, each of which is listed once."""

    x: SparseMatrix
    differences: SparseMatrix
    """[edges, nodes]: takes the first end's state less the second's."""
    ends: SparseMatrix
    """[nodes, edges]: adds up over each node's edges."""
    weights: Tensor
    degree: Tensor
    """With a self-loop."""


class Rung(Defender):
    """Hou et al. (NeurIPS 2024): smooths a perceptron's output, with less weight on edges whose ends differ more."""

    own_query_cost: ClassVar[float] = 2.5

    hidden: PositiveInt = 64
    dropout: DropoutRate = 0.5
    steps: PositiveInt = 10
    gamma: PositiveFloat = 6.0
    """An edge counts for nothing if its ends are further apart than this."""
    lam: PositiveFloat = 1 / 9
    """The weight of a node's own output against its neighbours."""
    lr: PositiveFloat = 0.05
    epochs: PositiveInt = 300
    patience: PositiveInt | None = 50

    def inputs(self, graph: Graph) -> Incidence:
        adjacency = graph.adjacency
        upper = adjacency.filtered(adjacency.row < adjacency.col)
        count, weights = len(upper.values), upper.values[:, None]
        crow = 2 * torch.arange(count + 1, device=graph.device)
        pattern = Pattern(crow, torch.stack([upper.row, upper.col], 1).flatten(), (count, graph.num_nodes))
        differences = SparseMatrix(pattern, weights.new_tensor([1, -1]).repeat(count))
        ends = differences.T.with_values(differences.T.values.abs())
        return Incidence(graph.x, differences, ends, weights, ends @ weights + 1)

    def network(self, task: Task, inputs: Incidence, replicas: Replicas) -> "RungNetwork":
        return RungNetwork(self, inputs.x.shape[1], task.num_classes, replicas)

    def bytes_per_run(self, task: Task, inputs: Incidence) -> float:
        per_edge = 4 * self.steps + 16 * task.num_classes
        return per_edge * len(inputs.weights) + 24 * sum(inputs.x.shape) * self.hidden


class RungNetwork(Network):
    def __init__(self, settings: Rung, features: int, classes: int, replicas: Replicas) -> None:
        super().__init__(replicas)
        self.settings = settings
        self.perceptron = Perceptron(features, settings.hidden, classes, 0, settings.dropout, replicas)

    def forward(self, focus: tuple[Incidence, Tensor]) -> Tensor:
        """Equation 8, for the states divided by the roots of the degrees."""
        graph, nodes = focus
        root, own_weight = graph.degree.sqrt()[:, None], self.settings.lam * graph.degree
        state = start = self.perceptron(DroppableFeatures(graph.x, len(self.replicas))) / root
        for _ in range(self.settings.steps):
            differences = graph.differences @ state
            weights = graph.weights * self._trust(differences)
            pull = own_weight[:, None] * (start - state) - graph.differences.T @ (weights[..., None] * differences)
            state = state + pull / (graph.ends @ weights + own_weight)[..., None]
        return (state * root).index_select(0, nodes)

    def _trust(self, differences: Tensor) -> Tensor:
        """[edges, runs]. Training takes it as fixed, as the authors do. An attacker gets the whole gradient."""
        if self.training:
            differences = differences.detach()
        squares = differences.square() @ differences.new_ones(differences.shape[2])
        return ((squares + SMOOTHING).rsqrt() - 1 / self.settings.gamma).relu() / 2
