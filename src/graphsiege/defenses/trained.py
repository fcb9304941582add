"""A model that the user has trained."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphsiege.errors import InputError
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.settings import Settings
from graphsiege.training.predictor import Predictor

PROBABILITY_TOLERANCE = 1e-3
SMALLEST_PROBABILITY = 1e-30


class Trained(Settings):
    """A trained module, or any function `(x, edge_index) -> scores [nodes, classes]`. It is never trained again.

    It gets the user's features and edges unchanged, and the weights as a third argument if the graph has any.
    Its scores may be logits, log-probabilities or probabilities.
    """

    is_trained: ClassVar[bool] = True
    predicts_on_other_graphs: ClassVar[bool] = True
    learns_from_validation: ClassVar[bool] = False
    independent_runs: ClassVar[bool] = True
    follows_direction: ClassVar[bool] = True

    model: Callable[..., Any]

    def __init__(self, model: Callable[..., Any]) -> None:
        super().__init__(model=model)

    def fit(self, task: Task, **_: Any) -> "FunctionPredictor":
        """There is nothing to learn, and only one run."""
        model = self.model
        if isinstance(model, nn.Module):
            model = copy.deepcopy(model).to(task.graph.device).eval().requires_grad_(False)
        return FunctionPredictor(model, task)

    def distrusted_edges(self, predictor: Predictor, graph: Graph) -> None:
        return None


class FunctionPredictor(Predictor):
    def __init__(self, function: Callable[..., Any], task: Task) -> None:
        self.function, self.task = function, task

    @torch.no_grad()
    def log_probabilities(self, graph: Graph | None = None) -> Tensor:
        return self.differentiable(graph or self.task.graph)

    def differentiable(self, graph: Graph) -> Tensor:
        edges = graph.edge_list
        weights = () if edges.weights is None else (edges.weights,)
        scores = torch.as_tensor(self.function(graph.x.dense, edges.index, *weights), device=graph.device).float()
        if scores.shape != (wanted := (graph.num_nodes, self.task.num_classes)):
            raise InputError(f"the model must return scores of shape {wanted}, not {tuple(scores.shape)}")
        return as_log_probabilities(scores)[:, None]


def as_log_probabilities(scores: Tensor) -> Tensor:
    if (scores >= 0).all() and ((scores.sum(1) - 1).abs() < PROBABILITY_TOLERANCE).all():
        return scores.clamp(min=SMALLEST_PROBABILITY).log()
    return scores.log_softmax(1)
