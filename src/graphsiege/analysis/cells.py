"""One measured number with its spread, and whether two of them differ by more than noise."""

from __future__ import annotations

from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from scipy.stats import ttest_ind_from_stats

from graphsiege.analysis.published import published
from graphsiege.analysis.repeats import distinct, independent_samples, one_per_repeat, what_varied
from graphsiege.analysis.rows import Row
from graphsiege.analysis.values import higher_is_better, measurements

SIGNIFICANCE = 0.05
STATUS_TEXT = {"failed": "failed", "not_applicable": "n/a", "missing": "not run", "unplanned": "-"}


@dataclass
class Cell:
    """Shares are held in percent."""

    values: list[float] = field(default_factory=list)
    samples: list[float] = field(default_factory=list)
    """The part of them that a test may take as independent."""
    varied: str = ""
    status: str = "unplanned"
    paper: float | None = None
    note: str = ""
    bold: bool = False
    digits: int = 2
    higher_is_better: bool = True
    splits: frozenset[Any] = frozenset()
    met: frozenset[Any] = frozenset()
    """The attacks behind the number. A cell that lacks one of a rival's cannot win."""
    complete: bool = True

    @classmethod
    def of(cls, rows: list[Row], value: str) -> Cell:
        """Pools the repeats of one job."""
        jobs = one_per_repeat(rows, value)
        done = [row for row in jobs if measurements(row, value)]
        if not done:
            return cls.lacking(jobs, value)
        counted = distinct(done, value)
        values = [number for row in counted for number in measurements(row, value)]
        notes = []
        if len(done) < len(jobs):
            notes.append(f"{len(jobs) - len(done)} of {len(jobs)} jobs gave no result")
        if any(row.warnings for row in done):
            notes.append("flagged")
        return cls(
            values=values,
            samples=independent_samples(counted, value),
            varied=what_varied(counted, value),
            status="ok",
            paper=published(done[0], value),
            note="; ".join(notes),
            digits=0 if len(values) == 1 and isinstance(values[0], int) else 2,
            higher_is_better=higher_is_better(done[0], value),
            splits=frozenset(row.split for row in done),
            met=frozenset((row.split, row.fields.get("attack_seed")) for row in done),
            complete=len(done) == len(jobs),
        )

    @classmethod
    def lacking(cls, rows: list[Row], value: str) -> Cell:
        """Says why none of the rows has the value."""
        statuses = {row.status for row in rows}
        if "failed" in statuses:
            return cls(status="failed")
        if statuses == {"missing"}:
            return cls(status="missing", paper=published(rows[0], value))
        return cls(status="not_applicable" if rows else "unplanned")

    @classmethod
    def words(cls, text: str) -> Cell:
        return cls(status="text", note=text)

    @classmethod
    def computed(cls, number: float, form: str = ".2f") -> Cell:
        """A number that was worked out from other cells' means, and has no spread."""
        return cls([number], status="computed", note=format(number, form))

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def merit(self) -> float:
        """The mean, with the sign that makes higher better."""
        return self.mean if self.higher_is_better else -self.mean

    @property
    def spread(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None

    @property
    def can_be_tested(self) -> bool:
        return len(self.samples) > 1

    def measured_text(self) -> str:
        if self.status != "ok":
            return STATUS_TEXT.get(self.status, self.note)
        mean = f"{self.mean:.{self.digits}f}"
        return mean if self.spread is None else f"{mean} ± {self.spread:.2f}"

    def aside_text(self, usual_count: int) -> str:
        """What follows the measurement: an unusual n, a note, and the paper's figure."""
        remarks = []
        if self.status == "ok" and len(self.values) != usual_count:
            remarks.append(f"n={len(self.values)}")
        if self.status == "ok" and self.note:
            remarks.append(self.note)
        text = f" ({'; '.join(remarks)})" if remarks else ""
        return text if self.paper is None else f"{text} [{self.paper:.{self.digits}f}]"


def clearly_apart(first: Cell, second: Cell) -> bool:
    """Welch's two-sided t-test. False also if a cell has too few independent samples to tell."""
    if not (first.can_be_tested and second.can_be_tested):
        return False
    one, other = ((fmean(cell.samples), stdev(cell.samples), len(cell.samples)) for cell in (first, second))
    return bool(ttest_ind_from_stats(*one, *other, equal_var=False).pvalue < SIGNIFICANCE)


def mark_best(cells: list[Cell]) -> None:
    """Bolds the best cell only if it is clearly better than each other one, on the same splits and no fewer attacks."""
    ranked = sorted((cell for cell in cells if cell.status == "ok"), key=lambda cell: cell.merit, reverse=True)
    if len(ranked) < 2:
        return
    best, *others = ranked
    is_fair = all(best.splits == other.splits and best.met >= other.met for other in others)
    best.bold = is_fair and all(clearly_apart(best, other) for other in others)
