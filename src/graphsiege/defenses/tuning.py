"""Choosing a defender's settings from a grid, on validation nodes alone."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import nn

from graphsiege.defenses.defender import Defender
from graphsiege.errors import InputError, NotApplicable
from graphsiege.graph.dataset import Task
from graphsiege.metrics.accuracy import Accuracy
from graphsiege.progress import progress
from graphsiege.settings import Settings

Grid = dict[str, list[Any]]


def _with(settings: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    if isinstance(settings, nn.Module):
        raise InputError(f"a module that is already made has no settings to tune; pass partial(Net, {name}=...)")
    if not isinstance(settings, Settings):
        # A class or function that makes the user's module or optimiser.
        return partial(settings, **{key: value})
    if not rest:
        return settings.replace(**{name: value})
    inner = getattr(settings, name, None)
    if not (isinstance(inner, Settings) or callable(inner)):
        raise InputError(f"the tuning grid names '{key}', but {type(settings).__name__} has no {name}")
    return settings.replace(**{name: _with(inner, rest, value)})


def with_settings(defender: Defender, point: dict[str, Any]) -> Defender:
    """A key may be dotted, as in `cleaner.threshold` or `model.hidden_channels`."""
    for key, value in point.items():
        defender = _with(defender, key, value)
    return defender


def candidates(defender: Defender, grid: Grid) -> list[tuple[dict[str, Any], Defender]]:
    """Each point of the grid with its defender."""
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    if not points:
        raise InputError("the tuning grid has a setting without values")
    return [(point, with_settings(defender, point)) for point in points]


def _halved(task: Task) -> tuple[Task, Task]:
    """Two tasks that share out the validation nodes of each class."""
    if len(task.val) < 2:
        raise InputError("this defender learns from validation labels, so tuning it needs at least two of them")
    order = task.val_labels.argsort(stable=True)
    halves = (order[start::2].sort().values for start in (0, 1))
    first, second = (replace(task, val=task.val[half], val_labels=task.val_labels[half]) for half in halves)
    return first, second


def tune(defender: Defender, grid: Grid, task: Task, runs: int, seed: int) -> dict[str, Any]:
    """The account of the search. Its `choice` is the point with the best mean validation score, the first of equals.

    A defender that learns from validation labels gets half of them, and is judged on the other half.
    """
    learnt, judged = _halved(task) if defender.learns_from_validation else (task, task)
    trials: list[dict[str, Any]] = []
    best: tuple[float, dict[str, Any]] | None = None
    points = candidates(defender, grid)
    with progress("tuning", len(points), "setting", delay=1) as bar:
        for point, candidate in points:
            trial, merit = _trial(candidate, learnt, judged, runs, seed)
            trials.append({"settings": point, **trial})
            if merit is not None and (best is None or merit > best[0]):
                best = merit, point
            bar.update()
    if best is None:
        raise NotApplicable(trials[0]["reason"])
    return {"grid": grid, "metric": task.metric.name, "choice": best[1], "trials": trials}


def _trial(defender: Defender, learnt: Task, judged: Task, runs: int, seed: int) -> tuple[dict[str, Any], float | None]:
    """Its line in the account, and its merit if it can be trained."""
    try:
        scores = defender.fit(learnt, runs=runs, seed=seed).log_probabilities()[judged.val].exp()
    except NotApplicable as reason:
        return {"val_score": None, "val_accuracy": None, "reason": str(reason)}, None
    score, accuracy = (metric(scores, judged.val_labels).mean().item() for metric in (judged.metric, Accuracy()))
    merit = torch.nan_to_num(judged.metric.merit(scores, judged.val_labels).mean(), -torch.inf).item()
    return {"val_score": score, "val_accuracy": accuracy}, merit
