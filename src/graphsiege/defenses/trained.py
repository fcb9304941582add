"""A model that the user has trained."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphsiege.defenses.modules.caller import Caller
from graphsiege.defenses.modules.fresh import copied, frozen
from graphsiege.defenses.modules.interface import Arguments, ModelInterface
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.gcn import mean_probability
from graphsiege.training.predictor import Predictor


class Trained(ModelInterface):
    """A trained module, or any function `(x, edge_index) -> scores [nodes, classes]`. It is never trained again.

    It gets the user's features and edges unchanged. Its scores may be logits, log-probabilities or probabilities,
    as a tensor or a NumPy array.
    """

    predicts_on_other_graphs: ClassVar[bool] = True
    learns_from_validation: ClassVar[bool] = False
    independent_runs: ClassVar[bool] = True
    follows_direction: ClassVar[bool] = True

    model: Callable[..., Any]

    def __init__(self, model: Callable[..., Any], **settings: Any) -> None:
        settings["model"] = model
        super().__init__(**settings)

    def fit(self, task: Task, **_: Any) -> "FunctionPredictor":
        """There is nothing to learn, and only one run."""
        model = self.model
        if isinstance(model, type):
            raise InputError("Trained takes a module with its weights, or a function, and not a class")
        if isinstance(model, nn.Module):
            model = frozen(copied(model), task.graph.device)
        caller = Caller(model, task.num_classes, self, borrowed=True)
        return FunctionPredictor(caller, task, lambda graph: [Arguments(graph.x, graph.edge_list)])

    def distrusted_edges(self, predictor: Predictor, graph: Graph) -> None:
        return None


class FunctionPredictor(Predictor):
    """`views` gives the model's arguments for a graph. If there are several sets, their probabilities are averaged."""

    def __init__(
        self, caller: Caller, task: Task, views: Callable[[Graph], list[Arguments]], offsets: Tensor | None = None
    ) -> None:
        self.caller, self.task, self.views, self.offsets = caller, task, views, offsets
        caller.secure(views(task.graph)[0])

    @torch.no_grad()
    def log_probabilities(self, graph: Graph | None = None) -> Tensor:
        return self._scores(graph or self.task.graph)

    def differentiable(self, graph: Graph) -> Tensor:
        try:
            return self._scores(graph)
        except InputError as error:
            # A function that computes in NumPy fails on tensors that carry gradients.
            raise NotApplicable("this model gives no gradients") from error

    def _scores(self, graph: Graph) -> Tensor:
        logits = mean_probability([self.caller(view) for view in self.views(graph)])
        return (logits if self.offsets is None else logits + self.offsets).log_softmax(1)[:, None]
