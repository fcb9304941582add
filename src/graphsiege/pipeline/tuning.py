"""Choosing a defender's settings from a grid, by validation accuracy alone."""

from collections.abc import Callable
from itertools import product
from statistics import fmean
from typing import Any

from graphsiege.analysis.statistics import accuracy
from graphsiege.defenses.defender import Defender
from graphsiege.errors import InputError, NotApplicable
from graphsiege.settings import Settings
from graphsiege.training.fit import Model

Grid = dict[str, list[Any]]


def _with(settings: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    if rest and not isinstance(getattr(settings, name, None), Settings):
        raise InputError(f"the tuning grid names '{key}', but {type(settings).__name__} has no {name}")
    return settings.replace(**{name: _with(getattr(settings, name), rest, value) if rest else value})


def candidates(defender: Defender, grid: Grid) -> list[tuple[dict[str, Any], Defender]]:
    """Each point of the grid with its defender. A key may be dotted, as in `cleaner.threshold`."""
    found = []
    for values in product(*grid.values()):
        point, candidate = dict(zip(grid, values, strict=True)), defender
        for key, value in point.items():
            candidate = _with(candidate, key, value)
        found.append((point, candidate))
    if not found:
        raise InputError("the tuning grid has a setting without values")
    return found


def validation_accuracy(model: Model) -> list[float]:
    task = model.groups[0].task
    labels = task.val.new_zeros(task.graph.num_nodes).index_copy(0, task.val, task.val_labels)
    return accuracy(model.predict(), labels, task.val)


def tune(defender: Defender, grid: Grid, fit: Callable[[Defender], Model]) -> tuple[Model, dict[str, Any]]:
    """The model with the highest mean validation accuracy, the first of equals, and the account of the search."""
    best: tuple[float, Model, dict[str, Any]] | None = None
    trials: list[dict[str, Any]] = []
    for point, candidate in candidates(defender, grid):
        try:
            model = fit(candidate)
        except NotApplicable as reason:
            trials.append({"settings": point, "val_accuracy": None, "reason": str(reason)})
            continue
        score = fmean(validation_accuracy(model))
        trials.append({"settings": point, "val_accuracy": score})
        if best is None or score > best[0]:
            best = score, model, point
    if best is None:
        raise NotApplicable(trials[0]["reason"])
    return best[1], {"grid": grid, "choice": best[2], "trials": trials}
