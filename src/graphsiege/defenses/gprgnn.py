"""GPRGNN."""

from collections.abc import Iterable
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from graphsiege.defenses.defender import Defender
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.features import DroppableFeatures
from graphsiege.networks.gcn import Views
from graphsiege.networks.network import Network
from graphsiege.networks.perceptron import Perceptron
from graphsiege.networks.replicas import Replicas, RunDropout
from graphsiege.numerics.sparse import Propagation
from graphsiege.settings import DropoutRate, Share

GprFocus = tuple[DroppableFeatures, Propagation, Tensor]


class GprGnn(Defender):
    """Chien et al. (ICLR 2021): Σ_k γ_k Â^k MLP(X), with a learnt weight γ_k of either sign for each distance."""

    own_query_cost: ClassVar[float] = 2.0

    hidden: PositiveInt = 64
    dropout: DropoutRate = 0.5
    """Before each of the perceptron's layers, and after it."""
    hops: PositiveInt = 10
    alpha: Share = 0.1
    """The weights start as those of personalised PageRank with this restart probability."""
    patience: PositiveInt | None = 50

    def inputs(self, graph: Graph) -> Views:
        return Views(graph.x, (graph.propagation,))

    def network(self, task: Task, inputs: Views, replicas: Replicas) -> "GprNetwork":
        return GprNetwork(self, inputs.x.shape[1], task.num_classes, replicas)

    def make_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        # A module lists its own parameters before those of its parts.
        gammas, *weights = parameters
        groups: list[dict[str, Any]] = [{"params": weights}, {"params": [gammas], "weight_decay": 0.0}]
        return torch.optim.Adam(groups, lr=self.lr, weight_decay=self.weight_decay, fused=True)

    def bytes_per_run(self, task: Task, inputs: Views) -> float:
        states = task.graph.num_nodes * task.num_classes * self.hops
        return 40 * len(inputs.x.values) + 24 * sum(inputs.x.shape) * self.hidden + 8 * states


class GprNetwork(Network):
    def __init__(self, settings: GprGnn, features: int, classes: int, replicas: Replicas) -> None:
        super().__init__(replicas)
        alpha, hops, dropout = settings.alpha, settings.hops, settings.dropout
        start = [*(alpha * (1 - alpha) ** hop for hop in range(hops)), (1 - alpha) ** hops]
        self.gammas = nn.Parameter(replicas.draw(lambda _: torch.tensor(start, device="cpu")[:, None]))
        self.perceptron = Perceptron(features, settings.hidden, classes, dropout, dropout, replicas)
        self.dropout = RunDropout(dropout, replicas)

    def focus(self, inputs: Views, nodes: Tensor) -> GprFocus:
        return DroppableFeatures(inputs.x, len(self.replicas)), inputs.propagations[0], nodes

    def forward(self, focus: GprFocus) -> Tensor:
        x, propagation, nodes = focus
        states = [self.dropout(self.perceptron(x))]
        for _ in self.gammas[1:]:
            states.append(propagation @ states[-1])
        at_nodes = torch.stack([state.index_select(0, nodes) for state in states])
        return (self.gammas[:, None] * at_nodes).sum(0)
