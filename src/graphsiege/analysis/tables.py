"""A table of cells, and its caption."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from graphsiege.analysis.cells import Cell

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
        return max(kinds, key=lambda kind: (kinds[kind], kind), default=(0, ""))

    @property
    def caption(self) -> str:
        count, varied = self.usual
        sentences = []
        if count > 1:
            sentences.append(f"Mean ± standard deviation of n={count}; varied: {varied}.")
        elif count == 1:
            sentences.append("Single measurements (n=1), which say nothing about noise.")
        if others := {cell.varied for cell in self._measured if len(cell.values) > 1} - {varied}:
            sentences.append(f"In some cells instead: {'; '.join(sorted(others))}.")
        if any(cell.bold for cell in self._measured):
            sentences.append("Bold: better than each rival by more than noise (Welch's t-test, p < 0.05).")
        if gaps := [abs(cell.mean - cell.paper) for cell in self._measured if cell.paper is not None]:
            sentences.append("In brackets, the figure published by Li et al.")
            if self.in_points:
                near = sum(gap <= NEAR_POINTS for gap in gaps)
                sentences.append(f"{near} of {len(gaps)} cells are within {NEAR_POINTS} points.")
        return " ".join([*sentences, self.remark]).strip()

    def text_rows(self, bold: str = "{}", escape: Callable[[str], str] = str) -> list[list[str]]:
        """The header, then the body."""

        def text(cell: Cell) -> str:
            measured = escape(cell.measured_text())
            return (bold.format(measured) if cell.bold else measured) + escape(cell.aside_text(self.usual[0]))

        header = [escape(label) for label in (self.corner, *self.columns)]
        return [header, *([escape(label), *map(text, cells)] for label, cells in self.body.items())]
