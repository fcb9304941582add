"""A defender's worst case: the envelope over all attackers, all budgets up to one, and the clean graph."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from graphsiege.analysis.cells import Cell
from graphsiege.analysis.labels import Labels
from graphsiege.analysis.rows import Row, grouped

# Targets set their own budget.
NO_RATE = math.inf
NAMED_AT_MOST = 3


def rate_of(row: Row) -> float:
    """A file's rate is what it spends, such as 0.0998 for a budget made at 0.1."""
    rate = row.fields["rate"]
    if rate is None:
        return NO_RATE
    return round(rate, 3) if rate >= 0.01 else rate


def rates_of(rows: list[Row]) -> list[float]:
    return sorted({rate_of(row) for row in rows if not row.is_clean})


def at_rate(rate: float) -> str:
    return "" if rate == NO_RATE else f" at {rate:g}"


class Trial(NamedTuple):
    """One attack, which each defender has met or not."""

    attack: str
    rate: float
    split: Any
    seed: int | None


class WorstCases:
    """Of each defender among rows that differ only in attacker, rate, defender and repeat."""

    def __init__(self, rows: list[Row], labels: Labels, value: str) -> None:
        self.labels, self.value = labels, value
        self.rates = rates_of(rows)
        self.by_defender = grouped(rows, lambda row: labels.of(row, "defender"))
        self._trials = dict.fromkeys(self.trial(row) for row in rows if not row.is_clean and row.values(value))

    def trial(self, row: Row) -> Trial:
        return Trial(self.labels.of(row, "attacker"), rate_of(row), row.split, row.fields.get("attack_seed"))

    def clean(self, defender: str) -> Cell:
        clean = [row for row in self.by_defender[defender] if row.is_clean]
        return replace(Cell.of(clean, self.value), paper=None)

    def at(self, defender: str, rate: float, only: frozenset[Trial] | None = None) -> Cell:
        """Chosen on each split alone. With `only`, as if the defender had met no other trials."""
        own = [row for row in self.by_defender[defender] if rate_of(row) <= rate]
        if only is not None:
            own = [row for row in own if row.is_clean or self.trial(row) in only]
        at_this_rate = [row for row in own if rate_of(row) == rate]
        splits = {row.split for row in at_this_rate if row.values(self.value)}
        if not splits:
            return replace(Cell.lacking(at_this_rate, self.value), paper=None)
        done = [row for row in own if row.split in splits and row.values(self.value)]
        worst = [row for same in grouped(done, lambda row: row.split).values() for row in self._worst(same)]
        met = frozenset(self.trial(row) for row in done if not row.is_clean)
        notes = [", ".join(dict.fromkeys(_attack_name(row, rate) for row in worst))]
        if escaped := self._escaped(own, met, rate):
            notes.append(f"did not meet {escaped}")
        if any(row.warnings for row in done):
            notes.append("flagged")
        return replace(Cell.of(worst, self.value), paper=None, note="; ".join(notes), met=met, complete=not escaped)

    def _worst(self, rows: list[Row]) -> list[Row]:
        """The jobs of the attack that did most harm. Of equals, the first counts, which is the clean graph."""
        by_attack = grouped(rows, lambda row: (self.labels.of(row, "attacker"), rate_of(row)))
        return min(by_attack.values(), key=lambda same: Cell.of(same, self.value).merit)

    def _escaped(self, own: list[Row], met: frozenset[Trial], rate: float) -> str:
        """Names the attacks that gave no result on this defender, and those that only others met."""
        trials = [*self._trials, *(self.trial(row) for row in own if not row.is_clean)]
        escaped = (trial for trial in trials if trial.rate <= rate and trial not in met)
        partly_met = {trial.attack for trial in met}
        names = dict.fromkeys(
            f"{trial.attack} in every repeat" if trial.attack in partly_met else trial.attack for trial in escaped
        )
        return ", ".join(names) if len(names) <= NAMED_AT_MOST else f"{len(names)} attacks"


def _attack_name(row: Row, rate: float) -> str:
    if row.is_clean:
        return "clean"
    return row.record.attacker if rate_of(row) == rate else row.record.attacker + at_rate(rate_of(row))
