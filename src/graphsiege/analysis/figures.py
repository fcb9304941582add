"""Figures drawn from rows. Series differ in marker, line and hatching as well as in colour."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from graphsiege.analysis.cells import Cell
from graphsiege.analysis.notes import remarks
from graphsiege.analysis.panels import Panel, panels
from graphsiege.analysis.rows import Row, as_label
from graphsiege.analysis.series import Series, measured_series, worst_case_series
from graphsiege.analysis.specs import FigureSpec
from graphsiege.analysis.values import higher_is_better, in_words, is_share, value_name, with_metric
from graphsiege.errors import InputError
from graphsiege.store.atomic import atomic

# Okabe and Ito's palette, which stays distinct under the common colour deficiencies.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#E69F00", "#CC79A7", "#56B4E9")
MARKERS, LINES, HATCHES = "osv^DPX*<>ph", ("-", "--", "-.", ":"), ("", "//", "..", "xx", "\\\\", "++")
PANELS_PER_ROW = 3
INCOMPLETE = "hollow: did not meet every attack"
STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}


@dataclass(frozen=True)
class Drawing:
    name: str
    title: str
    path: Path
    caption: str = ""


@contextmanager
def drawing(path: Path, size: tuple[float, float]) -> Iterator[Figure]:
    """A figure that is saved as PNG at `path`, and as PDF beside it."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes. The tables show it whole.
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        for kind in ("png", "pdf"):
            with atomic(path.with_suffix(f".{kind}")) as file:
                figure.savefig(file, format=kind, dpi=110)
            # The first drawing has settled the layout.
            figure.set_layout_engine("none")


class Styles:
    """A series' colour follows the first part of its name, its line the rest, and its marker the whole."""

    def __init__(self) -> None:
        self._firsts: dict[str, int] = {}
        self._rests: dict[str, int] = {}
        self._names: dict[str, int] = {}

    def of(self, name: str) -> tuple[str, str, str, str]:
        """Colour, line, marker and hatching."""
        first, rest = name.split(", ", 1) if ", " in name.partition("(")[0] else (name, name)
        colour = self._firsts.setdefault(first, len(self._firsts)) % len(COLOURS)
        line = self._rests.setdefault(rest, len(self._rests)) % len(LINES)
        number = self._names.setdefault(name, len(self._names))
        return COLOURS[colour], LINES[line], MARKERS[number % len(MARKERS)], HATCHES[number % len(HATCHES)]


def _lines(axes: Axes, series: Series, styles: Styles) -> None:
    """No line passes through a point that is missing, or that rests on fewer attacks than it should."""
    for name, cells in series.items():
        xs, (colour, line, marker, _) = sorted(cells), styles.of(name)
        means = [cells[x].mean if cells[x].values and cells[x].complete else math.nan for x in xs]
        spreads = [cells[x].spread or 0 for x in xs]
        axes.errorbar(xs, means, spreads, label=name, color=colour, marker=marker, linestyle=line, capsize=2)
        if doubtful := [x for x in xs if not cells[x].complete]:
            means = [cells[x].mean for x in doubtful]
            axes.plot(doubtful, means, color=colour, marker=marker, linestyle="", fillstyle="none")
    if len(ticks := {x for cells in series.values() for x in cells}) <= 5:
        axes.set_xticks(sorted(ticks))


def _bars(axes: Axes, series: Series, styles: Styles) -> None:
    places = list(dict.fromkeys(x for cells in series.values() for x in cells))
    width = 0.8 / len(series)
    for index, (name, cells) in enumerate(series.items()):
        colour, _, _, hatch = styles.of(name)
        bars = axes.bar(
            [places.index(x) - 0.4 + width * (index + 0.5) for x in cells],
            [cell.mean if cell.values else 0 for cell in cells.values()],
            width,
            yerr=[cell.spread or 0 for cell in cells.values()],
            label=name,
            color=colour,
            hatch=hatch,
            edgecolor="white",
        )
        for bar, cell in zip(bars, cells.values(), strict=True):
            if not cell.complete:
                bar.set(fill=False, edgecolor=colour)
        texts = [f"{c.mean:.1f}".removesuffix(".0") if c.values else c.measured_text() for c in cells.values()]
        axes.bar_label(bars, texts, fontsize=7)
    axes.set_xticks(range(len(places)), places, rotation=30 if len(places) > 4 else 0, ha="center")


def _heatmap(axes: Axes, spec: FigureSpec, row: Row) -> None:
    matrix = row.values(spec.values[0])
    if not isinstance(matrix[0], list):
        raise InputError(f"a heatmap needs a matrix, such as label_similarity, and {spec.values[0]} is none")
    axes.imshow(matrix, vmin=0, vmax=1, cmap="cividis")
    for i, line in enumerate(matrix if len(matrix) <= 12 else []):
        for j, value in enumerate(line):
            axes.text(j, i, f"{value:.2f}", ha="center", va="center", size=7, color="k" if value > 0.5 else "w")
    axes.set(xlabel="class", ylabel="class")


def _heatmaps(spec: FigureSpec, shown: list[Panel], path: Path) -> None:
    jobs = {}
    for panel in shown:
        for row in (row for row in panel.rows if row.values(spec.values[0])):
            score = f"{in_words(value_name([row], 'score'))} {Cell.of([row], 'score').mean:.1f}%"
            jobs[f"{panel.title()}\n{spec.x} {as_label(row.fields[spec.x])}, {score}"] = row
    with _subplots(path, len(jobs)) as (_, subplots):
        for axes, (title, row) in zip(subplots, jobs.items(), strict=True):
            axes.set_title(title, wrap=True, size=9)
            _heatmap(axes, spec, row)


def _plots(spec: FigureSpec, plots: list[tuple[Panel, Series]], path: Path) -> None:
    value, styles = spec.values[0], Styles()
    with _subplots(path, len(plots)) as (figure, subplots):
        legend: dict[str, Any] = {}
        for axes, (panel, series) in zip(subplots, plots, strict=True):
            axes.set_title(panel.title(value_name(panel.rows, value)), wrap=True, size=9)
            (_bars if spec.kind == "bars" else _lines)(axes, series, styles)
            axes.set(xlabel=spec.x, ylabel=_unit(spec, panel.rows))
            handles, names = axes.get_legend_handles_labels()
            legend |= zip(names, handles, strict=True)
        if not all(cell.complete for _, series in plots for cells in series.values() for cell in cells.values()):
            legend[INCOMPLETE] = Line2D([], [], color="k", marker="o", linestyle="", fillstyle="none")
        columns = min(len(plots), PANELS_PER_ROW) + 1
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=columns, frameon=False)
        figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(legend) / columns))


def _unit(spec: FigureSpec, rows: list[Row]) -> str:
    value = spec.values[0]
    name = in_words(value_name(rows, value))
    if not is_share(rows[0], value):
        return name if len(spec.values) == 1 else "count"
    return f"{name} (%)" if higher_is_better(rows[0], value) else f"{name} (%), lower is better"


@contextmanager
def _subplots(path: Path, count: int) -> Iterator[tuple[Figure, list[Axes]]]:
    across = min(count, PANELS_PER_ROW)
    down = math.ceil(count / across)
    with drawing(path, (max(6.0, 3.8 * across), 3.3 * down + 0.4)) as figure:
        yield figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def draw(spec: FigureSpec, rows: list[Row], folder: Path) -> Drawing | None:
    """One panel for each context, or None if no job has a value to show."""
    is_worst_case, path = spec.kind == "worst_case", folder / f"{spec.name}.png"
    axes = ["rate", "attacker", "defender"] if is_worst_case else [spec.x, *spec.series]
    shown = [panel for panel in panels(spec, rows, axes) if any(row.values(spec.values[0]) for row in panel.rows)]
    if spec.kind != "heatmap":
        make_series = worst_case_series if is_worst_case else measured_series
        plots = [(panel, series) for panel in shown if (series := make_series(spec, panel.rows, panel.labels))]
        shown = [panel for panel, _ in plots]
    if not shown:
        return None
    if spec.kind == "heatmap":
        _heatmaps(spec, shown, path)
    else:
        _plots(spec, plots, path)
    drawn = [row for panel in shown for row in panel.rows]
    title = with_metric(spec.title, value_name(drawn, spec.values[0]))
    return Drawing(spec.name, title, path, " ".join(remarks(drawn, shown[0].labels)))
