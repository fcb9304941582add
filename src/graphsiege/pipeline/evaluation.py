"""Attack, train and measure: the part of a job that the cache can stand in for."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphsiege.analysis import statistics
from graphsiege.defenses.defender import Defender
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.pipeline.datamodule import GraphDataModule
from graphsiege.pipeline.poison import PoisonCallback
from graphsiege.pipeline.tuning import Grid, tune
from graphsiege.store.flips_file import flips_from_arrays, flips_to_arrays
from graphsiege.store.versions import versions
from graphsiege.training.fit import Model
from graphsiege.training.trainer import TrainerOptions


@dataclass(frozen=True, eq=False)
class Evaluation:
    measured: dict[str, Any]
    """Fields of the record."""
    flips: Flips
    predictions: Tensor
    distrusted: Tensor | None
    model: Model | None = None

    def to_arrays(self) -> dict[str, Any]:
        # In the narrowest type, since compressing takes its time by the byte.
        classes = self.predictions.numpy().astype(np.min_scalar_type(int(self.predictions.max())))
        arrays = {"measured": json.dumps(self.measured), "predictions": classes}
        optional = {} if self.distrusted is None else {"distrusted": self.distrusted.numpy()}
        return flips_to_arrays(self.flips) | arrays | optional

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Evaluation:
        distrusted = torch.from_numpy(arrays["distrusted"]) if "distrusted" in arrays else None
        measured = json.loads(str(arrays["measured"]))
        return cls(measured, flips_from_arrays(arrays), torch.from_numpy(arrays["predictions"]).long(), distrusted)


def evaluate(
    dataset: Dataset,
    poison: PoisonCallback,
    defender: Defender,
    grid: Grid,
    runs: int,
    seed: int,
    options: TrainerOptions,
) -> Evaluation:
    """`poison` is among the callbacks of `options`."""
    # A job's time must not depend on what earlier jobs derived from the graph, such as GNAT's feature view.
    data, start = GraphDataModule(dataset.with_graph(dataset.graph.uncached())), time.perf_counter()

    def fit(candidate: Defender) -> Model:
        return candidate.fit(data, runs=runs, seed=seed, options=options)

    model, tuning = tune(defender, grid, fit) if grid else (fit(defender), None)
    train_seconds = time.perf_counter() - start - poison.seconds_in_setup

    dataset, attacked = data.clean, poison.attacked
    log_probabilities = model.log_probabilities(data.test_graph)
    predictions = log_probabilities.argmax(-1).T
    fitted_predictions = predictions if data.test_graph is data.task.graph else model.predict()
    found = statistics.graph_statistics(dataset, attacked.graph, attacked.flips)
    found |= statistics.class_statistics(predictions, dataset)
    if poison.plan and poison.plan.targets is not None:
        targets = poison.plan.targets.to(options.device)
        found |= statistics.target_statistics(log_probabilities, dataset.labels, targets)
    if (distrusted := defender.distrusted_edges(model, data.test_graph)) is not None:
        found |= statistics.detection_statistics(distrusted, dataset.graph, attacked.flips)
        distrusted = distrusted.cpu()
    if attacked.queries:
        found["queries"] = attacked.queries
    spent = Flips.between(dataset.graph, attacked.graph)
    measured = {
        "edge_flips": len(spent.edges),
        "feature_flips": len(spent.features),
        "test_accuracy": statistics.accuracy(predictions, dataset.labels, dataset.split.test),
        "val_accuracy": statistics.accuracy(fitted_predictions, dataset.labels, dataset.split.val),
        "attack_seconds": attacked.seconds,
        "attack_cached": attacked.cached,
        "train_seconds": train_seconds,
        "tuning": tuning,
        "statistics": found,
        "versions": versions(options.device) | dataset.identity,
    }
    return Evaluation(measured, attacked.flips.to("cpu"), predictions.cpu().contiguous(), distrusted, model)
