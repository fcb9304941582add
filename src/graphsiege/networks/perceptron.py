"""The two-layer perceptron of the networks that transform features and propagate them in separate steps."""

from torch import Tensor, nn

from graphsiege.networks.features import DroppableFeatures
from graphsiege.networks.replicas import Replicas, RunDropout, linear


class Perceptron(nn.Module):
    """Initialised as PyTorch's linear layers are."""

    def __init__(
        self, features: int, hidden: int, classes: int, input_dropout: float, dropout: float, replicas: Replicas
    ) -> None:
        super().__init__()
        self.first, self.first_bias = (replicas.parameter(rows, hidden, features**-0.5) for rows in (features, 1))
        self.second, self.second_bias = (replicas.parameter(rows, classes, hidden**-0.5) for rows in (hidden, 1))
        self.input_dropout, self.dropout = RunDropout(input_dropout, replicas), RunDropout(dropout, replicas)

    def project(self, x: DroppableFeatures) -> Tensor:
        """The first layer without its bias, which is linear in the features: [nodes, runs, hidden]."""
        return x.times(self.first, self.input_dropout)

    def classify(self, projected: Tensor) -> Tensor:
        hidden = (projected + self.first_bias).relu_()
        return linear(self.dropout(hidden), self.second) + self.second_bias

    def forward(self, x: DroppableFeatures) -> Tensor:
        return self.classify(self.project(x))
