"""Defenders ranked by their mean worst case over the rates."""

from dataclasses import replace

import numpy as np
from scipy.integrate import trapezoid

from graphsiege.analysis.cells import Cell, mark_best
from graphsiege.analysis.labels import Labels
from graphsiege.analysis.rows import Row
from graphsiege.analysis.specs import TableSpec
from graphsiege.analysis.tables import Table
from graphsiege.analysis.values import value_name
from graphsiege.analysis.worst_case import NO_RATE, Trial, WorstCases, at_rate, rate_of, rates_of

REQUIRED_ATTACKER = "auto"
# Mujkanovic et al., "Are Defenses for Graph Neural Networks Robust?" (NeurIPS 2022).
RAUC_RATE, RAUC_REFERENCE = 0.15, "mlp"


def mean_over_rates(rates: list[float], scores: list[float]) -> float:
    """By the trapezoid rule. The rates start at 0."""
    return float(trapezoid(scores, rates)) / rates[-1]


def rauc(rates: list[float], accuracies: list[float], mlp: float) -> float:
    """The area above the MLP's accuracy, as a share of the most that there can be. Accuracies are in percent."""
    # A fine grid finds where the curve falls below the MLP between two rates.
    grid = np.linspace(0, RAUC_RATE, 1501)
    above = np.maximum(np.interp(grid, rates, accuracies) - mlp, 0)
    return float(trapezoid(above, grid)) / (RAUC_RATE * (100 - mlp))


class Ranking:
    """Over the rates at which the required attacker was planned."""

    def __init__(self, rows: list[Row], worst: WorstCases) -> None:
        required = [row for row in rows if row.record.attacker == REQUIRED_ATTACKER and not row.is_clean]
        self.worst = worst
        self.rates = [0.0, *(rate for rate in rates_of(required) if rate != NO_RATE)]
        splits = {row.split for row in required if row.status == "ok"}
        self._required = {(rate, split) for rate in self.rates[1:] for split in splits}
        curves = {name: self._curve(name) for name in worst.by_defender if self._met_required(name)}
        self.curves = {name: curve for name, curve in curves.items() if curve}
        self._merits = {name: self._merit(curve) for name, curve in self.curves.items()}
        fair = [name for name in self.curves if not self._wins_by_escaping(name)]
        self.ranked = sorted(fair, key=lambda name: self._merits[name], reverse=True)

    def place(self, name: str) -> int:
        """Equals share a place."""
        return 1 + sum(self._merits[other] > self._merits[name] for other in self.ranked)

    def means(self, name: str) -> list[float]:
        return [cell.mean for cell in self.curves[name]]

    def mean(self, name: str) -> float:
        return mean_over_rates(self.rates, self.means(name))

    def _met_required(self, name: str) -> bool:
        own = (row for row in self.worst.by_defender[name] if row.record.attacker == REQUIRED_ATTACKER)
        met = {(rate_of(row), row.split) for row in own if row.status == "ok"}
        return bool(self._required) and met >= self._required

    def _curve(self, name: str, only: frozenset[Trial] | None = None) -> list[Cell] | None:
        cells = [self.worst.clean(name), *(self.worst.at(name, rate, only) for rate in self.rates[1:])]
        return cells if all(cell.status == "ok" for cell in cells) else None

    def _merit(self, curve: list[Cell]) -> float:
        return mean_over_rates(self.rates, [cell.merit for cell in curve])

    def _wins_by_escaping(self, name: str) -> bool:
        """Whether it is ahead of a rival that it does not beat on the attacks that it met itself."""
        met, merit = self.curves[name][-1].met, self._merits[name]
        for rival, curve in self.curves.items():
            if self._merits[rival] < merit and not curve[-1].met <= met:
                on_equal_terms = self._curve(rival, only=met)
                if on_equal_terms is None or self._merit(on_equal_terms) >= merit:
                    return True
        return False


def leaderboard_table(spec: TableSpec, rows: list[Row], labels: Labels) -> Table:
    value = spec.values[0]
    worst = WorstCases(rows, labels, value)
    ranking = Ranking(rows, worst)
    ranked = ranking.ranked
    names = [*ranked, *sorted(worst.by_defender.keys() - set(ranked))]

    scores = {"clean": {name: worst.clean(name) for name in names}}
    for rate in worst.rates:
        scores[f"worst{at_rate(rate)}"] = {name: worst.at(name, rate) for name in names}
    for column in scores.values():
        mark_best(list(column.values()))
        for name in column.keys() - set(ranked):
            column[name].bold = False

    places = {name: Cell.words("not ranked") for name in names}
    places |= {name: Cell.computed(ranking.place(name), "d") for name in ranked}
    columns = {"rank": places, **scores}
    if ranked:
        columns["mean worst case"] = {name: Cell.computed(ranking.mean(name)) for name in ranked}
    if spec.baseline and spec.baseline in ranking.curves:
        floor = ranking.mean(spec.baseline)
        margins = {name: Cell.computed(ranking.mean(name) - floor, "+.2f") for name in ranked}
        columns[f"margin over {spec.baseline}"] = margins
    if raucs := _raucs(ranking, value_name(rows, value)):
        columns["RAUC"] = raucs
    columns["seconds per run"] = {name: _seconds(worst.by_defender[name]) for name in names}

    body = {name: [column.get(name, Cell()) for column in columns.values()] for name in names}
    return Table(spec.name, spec.title, "defender", list(columns), body, _remark(ranking, names, bool(raucs)))


def _raucs(ranking: Ranking, metric: str) -> dict[str, Cell]:
    worst = ranking.worst
    if metric != "accuracy" or ranking.rates[-1] < RAUC_RATE or RAUC_REFERENCE not in worst.by_defender:
        return {}
    mlp = worst.clean(RAUC_REFERENCE)
    if mlp.status != "ok" or mlp.mean == 100:
        return {}
    return {name: Cell.computed(rauc(ranking.rates, ranking.means(name), mlp.mean), ".3f") for name in ranking.ranked}


def _seconds(rows: list[Row]) -> Cell:
    """Of the first job that has a time, which is the clean one if there is one."""
    timed = [row for row in rows if row.values("seconds_per_run")]
    if not timed:
        return replace(Cell.lacking(rows, "seconds_per_run"), paper=None)
    return Cell.computed(timed[0].values("seconds_per_run")[0])


def _remark(ranking: Ranking, names: list[str], has_rauc: bool) -> str:
    sentences = ["Each worst case covers the smaller rates too, and names its attacker."]
    if ranking.ranked:
        sentences.append(
            f"The rank is by the mean worst case over rates 0 to {ranking.rates[-1]:g} (trapezoid rule), "
            "and is no test of noise."
        )
    if has_rauc:
        sentences.append(f"RAUC is that of Mujkanovic et al., against the clean accuracy of {RAUC_REFERENCE} here.")
    if len(ranking.curves) < len(names):
        sentences.append(f"A defender that did not meet {REQUIRED_ATTACKER} at every rate and split is not ranked.")
    if escapers := [name for name in ranking.curves if name not in ranking.ranked]:
        sentences.append(f"Not ranked, as its lead rests on an attack that it did not meet: {', '.join(escapers)}.")
    return " ".join(sentences)
