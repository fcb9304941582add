"""RGCN."""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import elu

from graphsiege.defenses.defender import Defender
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.features import DroppableFeatures
from graphsiege.networks.gcn import Views, receptive_field
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas, RunDropout, linear
from graphsiege.numerics.sparse import Propagation
from graphsiege.settings import DropoutRate

TINY = 1e-8
RgcnFocus = tuple[DroppableFeatures, list[Propagation], list[Propagation]]


class Rgcn(Defender):
    """Zhu et al. (KDD 2019): each node's state is a Gaussian, and neighbours of high variance count less."""

    hidden: PositiveInt = 32
    dropout: DropoutRate = 0.6
    gamma: NonNegativeFloat = 1.0
    beta1: NonNegativeFloat = 5e-4
    """The weight of the first layer's divergence from a standard Gaussian."""
    beta2: NonNegativeFloat = 5e-4
    """The weight of the first layer's squared weights."""
    weight_decay: NonNegativeFloat = 0.0
    noisy_evaluation: bool = False
    """Sample the output also when predicting, as DeepRobust does."""

    def inputs(self, graph: Graph) -> Views:
        for_means = graph.normalized
        return Views(graph.x, (for_means, for_means.with_values(for_means.values.square())))

    def network(self, task: Task, inputs: Views, replicas: Replicas) -> "RgcnNetwork":
        return RgcnNetwork(self, inputs.x.shape[1], task.num_classes, replicas)

    def bytes_per_run(self, task: Task, inputs: Views) -> float:
        return 60 * (len(inputs.x.values) + sum(inputs.x.shape) * self.hidden)


class RgcnNetwork(Network):
    def __init__(self, settings: Rgcn, features: int, classes: int, replicas: Replicas) -> None:
        super().__init__(replicas)
        self.settings = settings
        hidden = settings.hidden
        # The weights for means and for variances, side by side, since both read the same dropped-out input.
        self.first = replicas.parameter(features, 2 * hidden, (6 / (features + hidden)) ** 0.5)
        self.for_means, self.for_variances = (
            replicas.glorot(hidden, classes),
            replicas.glorot(hidden, classes),
        )
        self.input_dropout, self.mean_dropout, self.variance_dropout = (
            RunDropout(settings.dropout, replicas) for _ in range(3)
        )
        self._divergence = torch.zeros(len(replicas), device=replicas.device)

    def focus(self, inputs: Views, nodes: Tensor) -> RgcnFocus:
        means, variances = (receptive_field(view, nodes, 2) for view in inputs.propagations)
        return DroppableFeatures(inputs.x, len(self.replicas)), means, variances

    def forward(self, focus: RgcnFocus) -> Tensor:
        x, mean_hops, variance_hops = focus
        mean, variance = x.times(self.first, self.input_dropout).chunk(2, 2)
        mean, variance = elu(mean.contiguous()), variance.relu()
        if self.training:
            self._divergence = (mean.square() + variance - (variance + TINY).log()).sum(0).mean(1) / 2
        mean, variance = self._mix(mean, variance, mean_hops[0], variance_hops[0])
        mean = elu(linear(self.mean_dropout(mean), self.for_means))
        variance = linear(self.variance_dropout(variance), self.for_variances).relu()
        mean, variance = self._mix(mean, variance, mean_hops[1], variance_hops[1])
        if not (self.training or self.settings.noisy_evaluation):
            return mean
        noise = self.replicas.draw(lambda source: torch.randn(mean.shape[::2], generator=source, device="cpu"))
        return mean + noise * (variance + TINY).sqrt()

    def _mix(self, mean: Tensor, variance: Tensor, means: Propagation, variances: Propagation) -> tuple[Tensor, Tensor]:
        attention = (variance * -self.settings.gamma).exp_()
        return means @ (mean * attention), variances @ (variance * attention.square())

    def penalty(self) -> Tensor:
        divergence, self._divergence = self._divergence, self._divergence.detach()
        return self.settings.beta1 * divergence + self.settings.beta2 * self.first.square().sum(0).sum(1)
