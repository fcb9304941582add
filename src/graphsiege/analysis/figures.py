"""Figures drawn from rows. Series differ in marker, line and hatching as well as in colour."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphsiege.analysis.cells import Cell, is_percent
from graphsiege.analysis.rows import Labels, Row, as_label, grouped
from graphsiege.analysis.specs import FigureSpec
from graphsiege.errors import InputError
from graphsiege.store.atomic import atomic

# Okabe and Ito's palette, which stays distinct under the common colour deficiencies.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#E69F00", "#CC79A7", "#56B4E9")
MARKERS, LINES, HATCHES = "osv^DPX*<>ph", ("-", "--", "-.", ":"), ("", "//", "..", "xx", "\\\\", "++")
PANELS_PER_ROW = 3
STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}


@dataclass(frozen=True)
class Drawing:
    name: str
    title: str
    path: Path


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
        self.seen: tuple[dict[str, int], ...] = {}, {}, {}

    def of(self, name: str) -> tuple[str, str, str, str]:
        """Colour, line, marker and hatching."""
        first, rest = name.split(", ", 1) if ", " in name.partition("(")[0] else (name, name)
        a, b, c = (seen.setdefault(part, len(seen)) for seen, part in zip(self.seen, (first, rest, name), strict=True))
        return COLOURS[a % len(COLOURS)], LINES[b % len(LINES)], MARKERS[c % len(MARKERS)], HATCHES[c % len(HATCHES)]


def _series(spec: FigureSpec, rows: list[Row], labels: Labels) -> Iterator[tuple[str, dict[Any, Cell]]]:
    """On a rate axis, each attacker's series starts from the clean graph."""
    starts = [row for row in rows if row.is_clean and spec.x == "rate" and "attacker" in spec.series]
    others = [key for key in spec.series if key != "attacker"]
    for name, own in grouped((r for r in rows if r not in starts), lambda r: labels.joined(r, spec.series)).items():
        own = [row for row in starts if labels.joined(row, others) == labels.joined(own[0], others)] + own
        by_x = grouped(own, lambda row: row.fields.get(spec.x) if spec.kind == "lines" else labels.of(row, spec.x))
        for metric in spec.values:
            cells = {x: cell for x, same in by_x.items() if (cell := Cell.of(same, metric)).values and x is not None}
            detail = [metric.rpartition(".")[2].replace("_", " ")] * (len(spec.values) > 1 or not name)
            if cells:
                yield ", ".join(filter(None, [name, *detail])), cells


def _lines(axes: Axes, series: dict[str, dict[Any, Cell]], styles: Styles) -> None:
    for name, cells in series.items():
        xs, (colour, line, marker, _) = sorted(cells), styles.of(name)
        axes.errorbar(
            xs,
            [cells[x].mean for x in xs],
            [cells[x].spread or 0 for x in xs],
            label=name,
            color=colour,
            marker=marker,
            linestyle=line,
            capsize=2,
        )
    if len(ticks := {x for cells in series.values() for x in cells}) <= 5:
        axes.set_xticks(sorted(ticks))


def _bars(axes: Axes, series: dict[str, dict[Any, Cell]], styles: Styles) -> None:
    places = dict(zip(dict.fromkeys(x for cells in series.values() for x in cells), count(), strict=False))
    width = 0.8 / max(1, len(series))
    for index, (name, cells) in enumerate(series.items()):
        colour, _, _, hatch = styles.of(name)
        bars = axes.bar(
            [places[x] - 0.4 + width * (index + 0.5) for x in cells],
            [cell.mean for cell in cells.values()],
            width,
            yerr=[cell.spread or 0 for cell in cells.values()],
            label=name,
            color=colour,
            hatch=hatch,
            edgecolor="white",
        )
        axes.bar_label(bars, fmt=lambda height: f"{height:.1f}".removesuffix(".0"), fontsize=7)
    axes.set_xticks(list(places.values()), list(places), rotation=30 if len(places) > 4 else 0, ha="center")


def _heatmap(axes: Axes, spec: FigureSpec, row: Row) -> None:
    matrix = row.values(spec.values[0])
    if not isinstance(matrix[0], list):
        raise InputError(f"a heatmap needs a matrix, such as label_similarity, and {spec.values[0]} is none")
    axes.imshow(matrix, vmin=0, vmax=1, cmap="cividis")
    for i, line in enumerate(matrix if len(matrix) <= 12 else []):
        for j, value in enumerate(line):
            axes.text(j, i, f"{value:.2f}", ha="center", va="center", size=7, color="k" if value > 0.5 else "w")
    axes.set(xlabel="class", ylabel="class")


def draw(spec: FigureSpec, rows: list[Row], folder: Path) -> Drawing | None:
    """One panel for each context, or None if no job has a value to show."""
    rows = [row for row in rows if row.matches(spec.where) and row.values(spec.values[0])]
    labels = Labels(rows, [spec.x, *spec.series])
    panels = labels.by_context(rows)
    if spec.kind == "heatmap":
        panels = {
            f"{title}\n{spec.x} {as_label(row.fields[spec.x])}, accuracy {Cell.of([row], 'accuracy').mean:.1f}%": [row]
            for title, same in panels.items()
            for row in same
        }
    if not panels:
        return None
    across, path = min(len(panels), PANELS_PER_ROW), folder / f"{spec.name}.png"
    down, styles = math.ceil(len(panels) / across), Styles()
    with drawing(path, (max(6.0, 3.8 * across), 3.3 * down + 0.6)) as figure:
        legend: dict[str, Any] = {}
        for index, (title, same) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, index)
            axes.set_title(title, wrap=True, size=9)
            if spec.kind == "heatmap":
                _heatmap(axes, spec, same[0])
                continue
            series = dict(_series(spec, same, labels))
            (_lines if spec.kind == "lines" else _bars)(axes, series, styles)
            unit = spec.values[0].replace("_", " ") + " (%)" if is_percent(spec.values[0]) else "count"
            axes.set(xlabel=spec.x, ylabel=unit)
            handles, names = axes.get_legend_handles_labels()
            legend |= zip(names, handles, strict=True)
        if legend:
            figure.legend(legend.values(), legend, loc="outside lower center", ncols=max(2, across + 1), frameon=False)
    return Drawing(spec.name, spec.title, path)
