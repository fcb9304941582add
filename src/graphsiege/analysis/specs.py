"""The tables and figures that an experiment asks for."""

from typing import Annotated, Any, Literal

from pydantic import Field

from graphsiege.settings import Settings

Values = Annotated[list[str], Field(min_length=1)]


class TableSpec(Settings):
    """One entry of an experiment's `tables`. In `name` and `title`, `{metric}` stands for what is shown."""

    name: str = "{metric}"
    title: str = "{Metric} (%)"
    kind: Literal["grid", "leaderboard", "threats"] = "grid"
    rows: list[str] = ["attacker"]
    columns: list[str] = ["defender"]
    """Empty: one column for each of `values`."""
    values: Values = ["score"]
    where: dict[str, Any] = {}
    baseline: str | None = None
    """For a leaderboard, the defender that margins are measured from."""


class FigureSpec(Settings):
    """One entry of an experiment's `figures`."""

    name: str = "rates"
    title: str = "{Metric} against the rate"
    kind: Literal["lines", "bars", "heatmap", "worst_case"] = "lines"
    x: str = "rate"
    series: list[str] = ["defender", "attacker"]
    values: Values = ["score"]
    where: dict[str, Any] = {}


class Views(Settings):
    tables: list[TableSpec]
    figures: list[FigureSpec]
