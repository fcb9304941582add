"""The cells that a figure draws."""

from typing import Any

from graphsiege.analysis.cells import Cell
from graphsiege.analysis.labels import Labels
from graphsiege.analysis.rows import Row, describes_attack, grouped
from graphsiege.analysis.specs import FigureSpec
from graphsiege.analysis.values import in_words, value_name
from graphsiege.analysis.worst_case import NO_RATE, WorstCases

# By name, and then by the place on the horizontal axis.
Series = dict[str, dict[Any, Cell]]


def measured_series(spec: FigureSpec, rows: list[Row], labels: Labels) -> Series:
    def place(row: Row) -> Any:
        return labels.of(row, spec.x) if spec.kind == "bars" else row.fields.get(spec.x)

    series: Series = {}
    for name, own in _by_name(spec, rows, labels).items():
        by_place = grouped((row for row in own if place(row) is not None), place)
        for value in spec.values:
            parts = [name] if name else []
            if len(spec.values) > 1 or not name:
                parts.append(in_words(value_name(rows, value).rpartition(".")[2]))
            cells = {x: Cell.of(same, value) for x, same in by_place.items()}
            if any(cell.values for cell in cells.values()):
                series[", ".join(parts)] = cells
    return series


def _by_name(spec: FigureSpec, rows: list[Row], labels: Labels) -> dict[str, list[Row]]:
    def name(row: Row) -> str:
        label = labels.joined(row, spec.series)
        return f"{label}, clean".removeprefix(", ") if labels.needs_clean_mark(row) else label

    if spec.x != "rate" or not any(map(describes_attack, spec.series)):
        return grouped(rows, name)
    # On a rate axis, each attacker's series starts from the clean graph.
    others = [key for key in spec.series if not describes_attack(key)]
    starts = grouped((row for row in rows if row.is_clean), lambda row: labels.joined(row, others))
    attacked = grouped((row for row in rows if not row.is_clean), name)
    return {label: starts.get(labels.joined(own[0], others), []) + own for label, own in attacked.items()}


def worst_case_series(spec: FigureSpec, rows: list[Row], labels: Labels) -> Series:
    worst, series = WorstCases(rows, labels, spec.values[0]), {}
    for name in worst.by_defender:
        cells = {rate: worst.at(name, rate) for rate in worst.rates if rate != NO_RATE}
        if any(cell.values for cell in cells.values()):
            series[name] = {0.0: worst.clean(name)} | cells
    return series
