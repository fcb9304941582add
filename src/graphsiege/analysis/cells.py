"""One measured number with its spread, and whether two of them differ by more than noise."""

from __future__ import annotations

from dataclasses import dataclass, field
from statistics import fmean, stdev

from scipy.special import stdtr

from graphsiege.analysis.published import published
from graphsiege.analysis.rows import REPEAT_KEYS, Row, grouped
from graphsiege.errors import InputError

SIGNIFICANCE = 0.05
PERCENT_METRICS = ("accuracy", "homophily", "f1", "_rate", "precision", "recall", "flips_at")
STATUS_TEXT = {"failed": "failed", "not_applicable": "n/a", "missing": "not run", "unplanned": "-"}


def is_percent(metric: str) -> bool:
    return any(word in metric for word in PERCENT_METRICS)


@dataclass
class Cell:
    """Shares are held in percent."""

    values: list[float] = field(default_factory=list)
    samples: list[float] = field(default_factory=list)
    """What is independent: the runs of a single job, else the means of the repeated jobs."""
    varied: str = ""
    status: str = "unplanned"
    paper: float | None = None
    note: str = ""
    bold: bool = False
    digits: int = 2

    @classmethod
    def of(cls, rows: list[Row], metric: str) -> Cell:
        """Pools repeats. Of several records of one and the same job, the fullest and then the last counts."""
        repeats = grouped(rows, lambda row: tuple(row.fields.get(key) for key in REPEAT_KEYS))
        order = ("missing", "failed", "not_applicable", "ok")
        jobs = [
            max(reversed(same), key=lambda row: (order.index(row.status), len(row.values(metric))))
            for same in repeats.values()
        ]
        done = [row for row in jobs if row.values(metric)]
        if not done:
            status = min(
                (row.status for row in jobs),
                key=("failed", "not_applicable", "ok", "missing").index,
                default="unplanned",
            )
            paper = published(jobs[0], metric) if jobs and status == "missing" else None
            return cls(status="not_applicable" if status == "ok" else status, paper=paper)
        if not all(isinstance(value, int | float) for value in done[0].values(metric)):
            raise InputError(f"a table or figure asks for '{metric}', which is not a number")
        scale = 100 if is_percent(metric) else 1
        per_job = [[scale * value for value in row.values(metric)] for row in done]
        values = [value for job in per_job for value in job]
        counts = {name: len({row.fields.get(key) for row in done}) for key, name in REPEAT_KEYS.items()}
        varied = [f"{count} {name}" for name, count in counts.items() if count > 1]
        varied += [f"{len(per_job[0])} initialisations"] * (len(per_job[0]) > 1)
        return cls(
            values,
            [fmean(job) for job in per_job] if len(per_job) > 1 else values,
            ", ".join(varied) or "nothing",
            "ok",
            published(done[0], metric),
            f"{len(jobs) - len(done)} of {len(jobs)} jobs gave no result" if len(done) < len(jobs) else "",
            digits=0 if all(isinstance(value, int) for value in values) and len(values) == 1 else 2,
        )

    @classmethod
    def words(cls, text: str) -> Cell:
        return cls(status="text", note=text)

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def spread(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None

    def measured_text(self) -> str:
        if self.status != "ok":
            return STATUS_TEXT.get(self.status, self.note)
        return f"{self.mean:.{self.digits}f}" + ("" if self.spread is None else f" ± {self.spread:.2f}")

    def aside_text(self, usual_count: int) -> str:
        """What follows the measurement: an unusual n, a note, and the paper's figure."""
        unusual = self.status == "ok" and len(self.values) != usual_count
        remarks = [f"n={len(self.values)}"] * unusual + [self.note] * (bool(self.note) and self.status == "ok")
        paper = "" if self.paper is None else f" [{self.paper:.{self.digits}f}]"
        return (f" ({'; '.join(remarks)})" if remarks else "") + paper


def clearly_apart(first: Cell, second: Cell) -> bool:
    """Welch's two-sided t-test. A single measurement is taken to be as noisy as the other cell's."""
    sides = [side for side in (first.samples, second.samples) if len(side) > 1]
    if not sides:
        return False
    parts = [
        (
            stdev(side if len(side) > 1 else sides[0]) ** 2 / len(side),
            len(side if len(side) > 1 else sides[0]) - 1,
        )
        for side in (first.samples, second.samples)
    ]
    gap, variance = abs(first.mean - second.mean), sum(part for part, _ in parts)
    if variance == 0:
        return gap > 0
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    return bool(2 * stdtr(freedom, -gap / variance**0.5) < SIGNIFICANCE)


def mark_best(cells: list[Cell]) -> None:
    """Bolds the highest cell only if it is clearly above each of the others."""
    ranked = sorted((cell for cell in cells if cell.status == "ok"), key=lambda cell: -cell.mean)
    if len(ranked) > 1:
        ranked[0].bold = all(clearly_apart(ranked[0], other) for other in ranked[1:])
