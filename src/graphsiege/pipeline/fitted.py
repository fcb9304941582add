"""A trained model as the Python interface hands it out."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from graphsiege.defenses.custom import Custom
from graphsiege.errors import InputError
from graphsiege.graph.graph import Graph
from graphsiege.pipeline.saving.folder import RESULTS, SavedModel, load_model, save_model
from graphsiege.pipeline.saving.runs import SavedRuns
from graphsiege.pipeline.saving.schema import Schema
from graphsiege.training.fit import TrainedRuns
from graphsiege.training.predictor import Predictor
from graphsiege.training.trainer import choose_device


@dataclass(frozen=True)
class Fitted:
    """A trained defender. Scores and accuracies are fractions, one for each run."""

    model: Predictor
    metric: str
    val_score: list[float]
    test_score: list[float]
    val_accuracy: list[float]
    test_accuracy: list[float]
    schema: Schema
    device: torch.device
    graph: Graph | None = None
    """The whole graph that it was fitted to. A loaded model has none."""

    @property
    def class_names(self) -> list[str]:
        return self.schema.class_names

    def scores(self, data: Any = None) -> Tensor:
        """Class probabilities [runs, nodes, classes], on the graph trained on or on another, which needs no labels."""
        graph = self.graph if data is None else self._readable(self.schema.graph_of(data))
        return self.model.log_probabilities(graph).exp().transpose(0, 1).cpu()

    def predict(self, data: Any = None) -> Tensor:
        """Classes [runs, nodes]."""
        return self.scores(data).argmax(2)

    def _readable(self, graph: Graph) -> Graph:
        if not isinstance(self.model, TrainedRuns | SavedRuns):
            return graph.as_given().to(self.device)
        defender = self.model.groups[0].recipe
        lacks_weights = self.schema.weighted and (graph.given is None or graph.given.weights is None)
        if lacks_weights and isinstance(defender, Custom) and defender.edge_weight is not False:
            raise InputError("the model was trained with edge weights, and this graph has none; name their column")
        return graph.to(self.device)

    def save(self, folder: str | Path) -> None:
        """Writes all runs, so that `graphsiege.load` gives the same scores."""
        if not isinstance(self.model, TrainedRuns | SavedRuns):
            raise InputError("only a model that graphsiege trains can be saved, and this one came trained")
        results = {name: getattr(self, name) for name in RESULTS}
        save_model(Path(folder).expanduser(), SavedModel(self.model, self.schema, results))


def load(folder: str | Path, *, model: Callable[..., Any] | None = None, accelerator: str = "auto") -> Fitted:
    """From `Fitted.save` or a job with `export=[model]`.

    `model` is your own module, or what makes it, if it was not given as a class that can be imported.
    """
    device = choose_device(accelerator)
    saved = load_model(Path(folder).expanduser(), device, model)
    return Fitted(saved.runs, schema=saved.schema, device=device, **{name: saved.results[name] for name in RESULTS})
