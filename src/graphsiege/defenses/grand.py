"""GRAND."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from graphsiege.defenses.defender import Defender
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.features import DroppableFeatures
from graphsiege.networks.gcn import Views
from graphsiege.networks.network import Network
from graphsiege.networks.perceptron import Perceptron
from graphsiege.networks.replicas import Replicas, RunDropout
from graphsiege.numerics.sparse import Propagation
from graphsiege.settings import DropoutRate

GrandFocus = tuple[DroppableFeatures, Propagation, Tensor]


class Grand(Defender):
    """Feng et al. (NeurIPS 2020): a perceptron on features averaged over 0 to `hops` steps of propagation.

    In training it sees several versions with random nodes' features zeroed, and must agree with itself on all nodes.
    """

    hidden: PositiveInt = 32
    dropout: DropoutRate = 0.5
    node_dropout: DropoutRate = 0.5
    hops: PositiveInt = 8
    samples: PositiveInt = 2
    temperature: PositiveFloat = 0.5
    """Sharpens the versions' mean prediction, towards which each is pulled."""
    lam: NonNegativeFloat = 1.0
    """The weight of that pull."""
    patience: PositiveInt | None = 50

    def inputs(self, graph: Graph) -> Views:
        return Views(graph.x, (graph.propagation,))

    def network(self, task: Task, inputs: Views, replicas: Replicas) -> "GrandNetwork":
        return GrandNetwork(self, inputs.x.shape[1], task.num_classes, replicas)

    def bytes_per_run(self, task: Task, inputs: Views) -> float:
        nodes, features = inputs.x.shape
        return 40 * len(inputs.x.values) + 24 * self.hidden * (features + nodes * (1 + self.samples))


def disagreement(probabilities: Tensor, temperature: float) -> Tensor:
    """Equation 3 for each run, from [samples, nodes, runs, classes]."""
    sharpened = probabilities.detach().mean(0) ** (1 / temperature)
    return (probabilities - sharpened / sharpened.sum(-1, keepdim=True)).square().sum(-1).mean((0, 1))


class GrandNetwork(Network):
    """Propagation commutes with the first layer, so it runs on the narrow result and not on the features."""

    def __init__(self, settings: Grand, features: int, classes: int, replicas: Replicas) -> None:
        super().__init__(replicas)
        self.settings = settings
        self.perceptron = Perceptron(features, settings.hidden, classes, settings.dropout, settings.dropout, replicas)
        self.node_dropout = RunDropout(settings.node_dropout, replicas)
        self._disagreement = torch.zeros(len(replicas), device=replicas.device)

    def focus(self, inputs: Views, nodes: Tensor) -> GrandFocus:
        return DroppableFeatures(inputs.x, len(self.replicas)), inputs.propagations[0], nodes

    def forward(self, focus: GrandFocus) -> Tensor:
        x, propagation, nodes = focus
        projected = self.perceptron.project(x)
        if not self.training:
            return self.perceptron.classify(self._averaged(projected, propagation).index_select(0, nodes))
        # Drawn at once, since successive masks of one dropout are shifted copies of each other.
        kept = self.node_dropout(projected.new_ones(*projected.shape[:2], self.settings.samples))
        versions = (projected * factors for factors in kept.split(1, 2))
        logits = [self.perceptron.classify(self._averaged(version, propagation)) for version in versions]
        self._disagreement = disagreement(torch.stack(logits).softmax(-1), self.settings.temperature)
        return logits[0].index_select(0, nodes)

    def _averaged(self, signal: Tensor, propagation: Propagation) -> Tensor:
        """(I + Â + ... + Â^hops) signal / (hops + 1), by Horner's rule."""
        total = signal = signal / (self.settings.hops + 1)
        for _ in range(self.settings.hops):
            total = (propagation @ total).add_(signal)
        return total

    def penalty(self) -> Tensor:
        loss, self._disagreement = self._disagreement, self._disagreement.detach()
        return self.settings.lam * loss
