"""What has to be said about a model for it to be trained."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.network import Network
from graphsiege.networks.replicas import Replicas
from graphsiege.settings import Settings

Criterion = Literal["either", "loss", "accuracy"]


class Trainable(Settings):
    """Preprocessing, a network and its optimiser: the part of a defender that the training loop knows."""

    runs_alone: ClassVar[bool] = False
    """Its runs share no work, so they train one after another."""
    follows_direction: ClassVar[bool] = False
    """If not, it reads every edge of a directed graph both ways."""

    lr: PositiveFloat = 0.01
    weight_decay: NonNegativeFloat = 5e-4
    epochs: PositiveInt = 200
    patience: PositiveInt | None = None
    """A run stops after this many epochs without a new best."""
    select: Criterion = "either"
    """Which validation record makes an epoch the best so far: a new lowest loss, best score, or either.

    The score is in the job's metric, also where this says `accuracy`.
    """
    adversarial: bool = False
    """Also train it on its own graph as attacked during training."""
    adversarial_loss: Literal["auto", "pairing", "labels"] = "auto"
    """There it must give the clean graph's logits, or the right labels. `auto`: what serves the validation nodes."""
    adversarial_weight: PositiveFloat = 1.0

    def idle_settings(self) -> dict[str, str]:
        idle = [] if self.adversarial else ["adversarial_loss", "adversarial_weight"]
        return super().idle_settings() | dict.fromkeys(idle, "adversarial=false")

    @property
    def query_cost(self) -> float:
        """Roughly how many times longer it takes than a small GCN to predict on a new graph. Searches adapt to it."""
        return 1.0

    def specialised(self, task: Task, seed: int) -> tuple["Trainable", Task]:
        """What to train, and on what. A method in stages runs the earlier ones here, for each group of runs."""
        return self, task

    @abstractmethod
    def prepare(self, graph: Graph) -> Any:
        """The network's inputs. Called once for all runs, and again to predict on another graph."""

    @abstractmethod
    def network(self, task: Task, inputs: Any, replicas: Replicas) -> Network:
        """Untrained weights for the given runs."""

    def trained_network(self, task: Task, inputs: Any, replicas: Replicas, weights: dict[str, Tensor]) -> Network:
        """For a saved model. The task has no labelled nodes."""
        network = self.network(task, inputs, replicas)
        network.load_state_dict(weights)
        return network

    def taken_apart(self) -> tuple["Trainable", dict[str, Any]]:
        """For saving what `specialised` returned: plain settings, and what the earlier stages have learnt.

        That may hold tensors, trained runs, plain values and dictionaries of those.
        """
        return self, {}

    def put_together(self, learnt: dict[str, Any]) -> "Trainable":
        """The reverse of `taken_apart`."""
        return self

    def make_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        """It must treat each entry on its own, as Adam does, or the runs would influence each other."""
        return torch.optim.Adam(parameters, lr=self.lr, weight_decay=self.weight_decay, fused=True)

    def bytes_per_run(self, task: Task, inputs: Any) -> float:
        """Roughly the memory that one more run adds. It decides how many runs train together."""
        return 4 * 64 * 8 * (task.graph.num_nodes + task.graph.num_features)
