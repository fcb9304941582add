"""Training a victim and getting its scores: the part of a job that the cache stands in for."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphsiege.attacks.victim import Victim
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.tuning import Grid, tune, with_settings
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.pipeline.attack import Attacked
from graphsiege.pipeline.datamodule import GraphDataModule
from graphsiege.pipeline.poison import PoisonCallback
from graphsiege.store.cache import content_key, locked_entry
from graphsiege.store.versions import versions
from graphsiege.training.predictor import Predictor
from graphsiege.training.trainer import TrainerOptions


@dataclass(frozen=True, eq=False)
class Scored:
    """A trained victim's answers, on the CPU."""

    scores: Tensor
    """Probabilities [nodes, runs, classes] of the real nodes, on the graph that it is tested on."""
    val_scores: Tensor
    """The same for the validation nodes, on the graph that it was trained on."""
    val_labels: Tensor
    distrusted: Tensor | None
    seconds: float
    versions: dict[str, Any]
    cached: bool = False
    predictor: Predictor | None = None
    """The cache keeps no weights."""

    def to_arrays(self) -> dict[str, Any]:
        arrays = {name: value.numpy() for name, value in vars(self).items() if isinstance(value, Tensor)}
        return arrays | {"seconds": self.seconds, "versions": json.dumps(self.versions)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Scored:
        scores, val_scores, val_labels = (torch.from_numpy(arrays[n]) for n in ("scores", "val_scores", "val_labels"))
        distrusted = torch.from_numpy(arrays["distrusted"]) if "distrusted" in arrays else None
        seconds, software = float(arrays["seconds"]), json.loads(str(arrays["versions"]))
        return cls(scores, val_scores, val_labels, distrusted, seconds, software)


def tuned(
    victim: Victim, dataset: Dataset, grid: Grid, runs: int, cache_dir: Path | None
) -> tuple[Victim, dict[str, Any] | None]:
    """The victim with the settings that do best on `dataset`, and the account of that search."""
    if not grid:
        return victim, None
    defender = victim.defender
    if defender.is_trained or not isinstance(defender, Defender):
        raise InputError("tuning trains a model, and this one is trained already")
    key = content_key(tune, dataset.identity, victim.key_parts, list(grid.items()), runs)
    with locked_entry(cache_dir, "tuning", key) as entry:
        if stored := entry.load():
            account = json.loads(str(stored["account"]))
        else:
            start = time.perf_counter()
            account = tune(defender, grid, victim.task(dataset), runs, victim.seed)
            account["seconds"] = time.perf_counter() - start
            entry.save({"account": json.dumps(account)})
    return victim.with_defender(with_settings(defender, account["choice"])), account


def train_and_score(
    victim: Victim,
    attacked: Attacked | None,
    options: TrainerOptions,
    cache_dir: Path | None,
    *,
    keep_model: bool = False,
) -> Scored:
    """On the clean data if there is no attack, or if it changed nothing."""
    attacked = attacked if attacked and attacked.changes else None
    after = attacked and [attacked.mode, attacked.dataset.identity]
    key = content_key(train_and_score, victim.dataset.identity, victim.key_parts, after)
    with locked_entry(cache_dir, "scores", key) as entry:
        if not keep_model and (stored := entry.load()):
            return replace(Scored.from_arrays(stored), cached=entry.from_disk)
        scored = _score(victim, attacked, options)
        entry.save(scored.to_arrays())
        return scored


def _score(victim: Victim, attacked: Attacked | None, options: TrainerOptions) -> Scored:
    if attacked and attacked.mode == "poisoning":
        start = time.perf_counter()
        predictor = _train_on_poison(victim, attacked, options)
        seconds = time.perf_counter() - start
    else:
        predictor, seconds = victim.predictor(options), victim.train_seconds
    graph, task = attacked.graph if attacked else victim.dataset.graph, predictor.task
    scores = predictor.log_probabilities(graph).exp()
    if not scores.isfinite().all():
        raise InputError("the model's scores hold NaN or infinity, so they cannot be measured")
    val_scores = scores[task.val] if graph is task.graph else predictor.validation_scores()
    distrusted = victim.defender.distrusted_edges(predictor, graph)
    return Scored(
        scores[: victim.dataset.graph.num_nodes].cpu(),
        val_scores.cpu(),
        task.val_labels.cpu(),
        None if distrusted is None else distrusted.cpu(),
        seconds,
        versions(options.device),
        predictor=predictor,
    )


def _train_on_poison(victim: Victim, attacked: Attacked, options: TrainerOptions) -> Predictor:
    assert isinstance(victim.defender, Defender)
    data = GraphDataModule(victim.dataset, metric=victim.metric, inductive=victim.inductive)
    options = replace(options, callbacks=[*options.callbacks, PoisonCallback(attacked)])
    return victim.defender.fit(data, runs=victim.runs, seed=victim.seed, options=options)
