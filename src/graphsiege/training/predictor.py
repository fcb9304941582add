"""The contract of a predictor."""

from abc import ABC, abstractmethod

from torch import Tensor

from graphsiege.errors import NotApplicable
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph


class Predictor(ABC):
    """Anything that maps a graph to class scores: a defender's trained runs, a checkpoint, a user's function."""

    task: Task
    """What it was trained on, or for a model that came trained, the data that it was first given."""

    @abstractmethod
    def log_probabilities(self, graph: Graph | None = None) -> Tensor:
        """[nodes, runs, classes] on `graph`, which is the task's by default. Its features are in the user's units."""

    def differentiable(self, graph: Graph) -> Tensor:
        """The same, with gradients by whichever of the graph's values require them."""
        raise NotApplicable("this model gives no gradients")

    @property
    def query_cost(self) -> float:
        """Roughly how many times longer a prediction takes than one of our small GCN. A user's model is dense."""
        return 3.0

    def mean_probabilities(self, graph: Graph | None = None) -> Tensor:
        """[nodes, classes], averaged over the runs."""
        return self.log_probabilities(graph).exp().mean(1)

    def predict(self, graph: Graph | None = None) -> Tensor:
        """Classes [runs, nodes]."""
        return self.log_probabilities(graph).exp().argmax(-1).T

    def validation_scores(self) -> Tensor:
        """Probabilities [validation nodes, runs, classes]."""
        return self.log_probabilities()[self.task.val].exp()
