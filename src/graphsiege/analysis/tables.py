"""Tables of cells, built from rows."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from graphsiege.analysis.cells import Cell, is_percent, mark_best
from graphsiege.analysis.rows import Labels, Row, as_label, grouped
from graphsiege.analysis.specs import TableSpec

NEAR_POINTS = 2


@dataclass
class Table:
    name: str
    title: str
    corner: str
    columns: list[str]
    body: dict[str, list[Cell]]
    remark: str = ""
    in_points: bool = False

    @cached_property
    def _measured(self) -> list[Cell]:
        return [cell for cells in self.body.values() for cell in cells if cell.status == "ok"]

    @cached_property
    def usual(self) -> tuple[int, str]:
        """The most common n, and what varied in those cells."""
        kinds = Counter((len(cell.values), cell.varied) for cell in self._measured)
        return kinds.most_common(1)[0][0] if kinds else (0, "")

    @property
    def caption(self) -> str:
        count, varied = self.usual
        sentences = [f"Mean ± standard deviation of n={count}; varied: {varied}."] * (count > 1)
        sentences += ["Single measurements (n=1)."] * (count == 1)
        if others := {cell.varied for cell in self._measured if len(cell.values) > 1} - {varied}:
            sentences.append(f"In some cells instead: {'; '.join(sorted(others))}.")
        if any(cell.bold for cell in self._measured):
            sentences.append("Bold: above each cell it is compared with by more than noise (Welch's t-test, p < 0.05).")
        if gaps := [abs(cell.mean - cell.paper) for cell in self._measured if cell.paper is not None]:
            near = f" {sum(gap <= NEAR_POINTS for gap in gaps)} of {len(gaps)} cells are within {NEAR_POINTS} points."
            sentences.append(f"In brackets, the figure published by Li et al.{near * self.in_points}")
        return " ".join([*sentences, self.remark]).strip()

    def text_rows(self, bold: str = "{}", escape: Any = str) -> list[list[str]]:
        """The header, then the body."""

        def text(cell: Cell) -> str:
            measured = escape(cell.measured_text())
            return (bold.format(measured) if cell.bold else measured) + escape(cell.aside_text(self.usual[0]))

        header = [escape(label) for label in (self.corner, *self.columns)]
        return [header, *([escape(label), *map(text, cells)] for label, cells in self.body.items())]


def worst_case(rows: list[Row], labels: Labels, metric: str, attackers: int = 0) -> Cell:
    """The lowest cell over the attackers among `rows`, which share a defender. Other defenders met `attackers`."""
    by_attacker = grouped(rows, lambda row: labels.of(row, "attacker"))
    cells = [(same[0].fields["attacker"], Cell.of(same, metric)) for same in by_attacker.values()]
    done = [(name, cell) for name, cell in cells if cell.status == "ok"]
    if not done:
        return replace(cells[0][1], paper=None) if cells else Cell()
    name, cell = min(done, key=lambda item: item[1].mean)
    lacking = sum(cell.status in ("failed", "missing") for _, cell in cells)
    notes = [name] + [f"met {len(cells)} of {attackers}"] * (len(cells) < attackers)
    notes += [f"{lacking} attackers lack a result"] * (lacking > 0)
    return replace(cell, paper=None, bold=False, note="; ".join(notes))


def attacked_by_rate(rows: list[Row]) -> dict[str, list[Row]]:
    attacked = sorted((row for row in rows if not row.is_clean), key=lambda row: row.record.rate or 0)
    # A file's rate is what it spends, such as 0.0998 for a budget made at 0.1.
    return grouped(attacked, lambda row: as_label(round(row.record.rate or 0, 3)))


def grid_table(spec: TableSpec, rows: list[Row], labels: Labels) -> Table:
    metric = spec.values[0]
    columns = list(grouped(rows, lambda row: labels.joined(row, spec.columns))) if spec.columns else spec.values
    body = {}
    for label, line in grouped(rows, lambda row: labels.joined(row, spec.rows)).items():
        by_column = grouped(line, lambda row: labels.joined(row, spec.columns))
        body[label] = [
            Cell.of(by_column.get(column, []), metric) if spec.columns else Cell.of(line, column) for column in columns
        ]
    remark = ""
    if metric == "accuracy" and (spec.rows, spec.columns) == (["attacker"], ["defender"]):
        for rate, same in attacked_by_rate(rows).items():
            if (met := len({labels.of(row, "attacker") for row in same})) > 1:
                by_column = grouped(same, lambda row: labels.of(row, "defender"))
                body[f"worst case at {rate}"] = [worst_case(by_column.get(c, []), labels, metric, met) for c in columns]
        for cells in body.values():
            mark_best(cells)
        remark = "Defenders are compared within a row." * (len(columns) > 1)
    elif metric == "accuracy" and spec.rows == ["defender"] and spec.columns:
        for column in zip(*body.values(), strict=True):
            mark_best(list(column))
        remark = "Defenders are compared within a column."
    headers = columns if spec.columns else [column.replace("_", " ") for column in columns]
    return Table(spec.name, spec.title, ", ".join(spec.rows), headers, body, remark, is_percent(metric))
