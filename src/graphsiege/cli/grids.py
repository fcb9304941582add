"""From an experiment's grids and the command line to a list of jobs."""

from itertools import product
from typing import Any

from graphsiege.settings import Settings

# A job is its overrides, as Hydra writes them: key -> value.
Point = dict[str, str]
Axes = dict[str, list[str]]


class Rule(Settings):
    when: dict[str, Any]
    set: dict[str, Any]


class Experiment(Settings):
    """The keys of an experiment that decide its jobs."""

    grids: list[dict[str, Any]]
    settings: list[Rule]
    slow: list[dict[str, Any]]
    include_slow: bool


def as_text(value: Any) -> str:
    """A YAML value as it would be typed on the command line."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value)


def _same(first: str, second: str) -> bool:
    try:
        return round(float(first), 12) == round(float(second), 12)
    except ValueError:
        return first == second


def _axes(grid: dict[str, Any]) -> Axes:
    return {
        key: [as_text(v) for v in (values if isinstance(values, list) else [values])] for key, values in grid.items()
    }


def matches(point: Point, pattern: dict[str, Any]) -> bool:
    return all(any(_same(point.get(key, ""), v) for v in values) for key, values in _axes(pattern).items())


def points(axes: Axes) -> list[Point]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _narrowed(grid: Axes, asked: Axes, grids: list[Axes]) -> Axes:
    """A value that the experiment lists selects the grids that list it. Any other value joins every grid."""
    narrowed = dict(grid)
    if asked.get("budget", ["null"]) != ["null"]:
        # It stands in place of a rate.
        narrowed.pop("rate.value", None)
    for key, values in asked.items():
        listed = [value for other in grids for value in other.get(key, [])]
        narrowed[key] = [
            value
            for value in values
            if key not in grid or matches({key: value}, {key: grid[key]}) or not matches({key: value}, {key: listed})
        ]
    return narrowed


def expand(config: dict[str, Any], asked: Axes) -> tuple[list[Point], list[Point]]:
    """The jobs to run, and the slow ones that are left out because nothing asked for them."""
    experiment = Experiment(**{key: config[key] for key in Experiment.model_fields})
    grids = [_axes(grid) for grid in experiment.grids or [{}]]
    jobs: dict[frozenset, Point] = {}
    for grid in grids:
        for point in points(_narrowed(grid, asked, grids)):
            for rule in experiment.settings:
                if matches(point, rule.when):
                    point = point | {key: as_text(value) for key, value in rule.set.items() if key not in asked}
            jobs.setdefault(frozenset(point.items()), point)

    def left_out(point: Point) -> bool:
        slow = (pattern for pattern in experiment.slow if matches(point, pattern))
        return not experiment.include_slow and any(asked.keys().isdisjoint(pattern) for pattern in slow)

    return [job for job in jobs.values() if not left_out(job)], [job for job in jobs.values() if left_out(job)]
