"""An audit's jobs, each with its part in the audit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean, harmonic_mean, variance
from typing import Literal

import numpy as np
from pydantic import BaseModel

from graphsiege.analysis.rows import Row
from graphsiege.numerics.archive import open_npz
from graphsiege.store.audit_file import AuditFile
from graphsiege.store.record import Record

STEP_KEY = "audit_step"
Kind = Literal["clean", "search", "trimmed", "replayed", "node_costs"]


class Step(BaseModel):
    """The key `audit_step` of a record's config."""

    kind: Kind
    """`trimmed` is the best edits of a larger attack, and `replayed` an attack on the audited model."""
    threat: str | None = None
    attacker: str | None = None
    """Who found the edits."""
    budget: int | None = None
    """What a replayed attack was allowed. Other jobs' records say it themselves."""
    command: str | None = None
    """What runs the job again."""


def variance_of_mean(values: list[float], are_independent: bool) -> float:
    """0 for a single run, which shows nothing. Runs that share something random are worth no more than one."""
    if len(values) < 2:
        return 0.0
    return variance(values) / (len(values) if are_independent else 1)


@dataclass(frozen=True, eq=False)
class Trial:
    folder: Path
    record: Record
    step: Step
    on_targets: bool = False
    """Whether the audit is about chosen nodes, on which it then scores every job."""
    beats_guessing: bool = True

    @property
    def number(self) -> str:
        return self.folder.name

    @property
    def model(self) -> str:
        return self.record.defender

    @property
    def is_done(self) -> bool:
        return self.record.status == "ok"

    @property
    def budget(self) -> int:
        if self.step.kind in ("clean", "node_costs"):
            return 0
        return self.step.budget or self.record.budget or 0

    @property
    def doubts(self) -> list[str]:
        """Signs that the attack may flatter the model."""
        return self.record.attack_details.get("warnings", [])

    @cached_property
    def edits(self) -> int:
        """What was spent, in the unit of its budget."""
        record = self.record
        if self.step.threat == "shift":
            return len(np.unique(self.array("flips.npz", "features")[:, 0]))
        return (record.edge_flips or 0) + (record.feature_flips or 0) + record.label_flips

    @property
    def scores(self) -> list[float]:
        return self.record.statistics["target_accuracy"] if self.on_targets else self.record.test_score

    @property
    def score(self) -> float:
        return fmean(self.scores)

    @property
    def higher_is_better(self) -> bool:
        return self.on_targets or self.record.higher_is_better

    @property
    def merit(self) -> float:
        """The score, with the sign that makes higher better."""
        return self.score if self.higher_is_better else -self.score

    @property
    def run_variance(self) -> float:
        return variance_of_mean(self.scores, self.record.independent_runs)

    @property
    def sample_size(self) -> float:
        """As how many nodes the score counts. One that depends on a rare class is as uncertain as its few nodes."""
        statistics, metric = self.record.statistics, self.record.metric
        if self.on_targets:
            return len(statistics["target_nodes"])
        if metric == "accuracy" or "test_class_sizes" not in statistics:
            return statistics["test_nodes"]
        by_class = dict(zip(statistics["class_names"], statistics["test_class_sizes"], strict=True))
        sizes = [size for size in by_class.values() if size]
        if metric in ("recall", "average_precision"):
            return by_class.get(self.record.hidden_class) or min(sizes)
        # A mean over the classes, each of which is measured on its own nodes.
        return len(sizes) * harmonic_mean(sizes)

    @property
    def guess(self) -> float:
        """What giving every test node the commonest class scores."""
        statistics = self.record.statistics
        return statistics.get("majority_score", statistics["majority_accuracy"])

    def recall(self, class_name: str) -> float | None:
        """On the test nodes."""
        statistics = self.record.statistics
        return statistics["recall"][statistics["class_names"].index(class_name)]

    def array(self, file: str, name: str) -> np.ndarray:
        with open_npz(self.folder / file) as arrays:
            return arrays[name]


def trials_of(rows: list[Row], audit: AuditFile) -> list[Trial]:
    """Those that have ended, in whatever way."""
    ended = [(row.folder, row.record, _step(row)) for row in rows if row.folder]
    on_targets = any(record.targets for _, record, step in ended if step.kind == "clean")
    return [
        Trial(folder, record, step, on_targets, _beats_guessing(folder, record, audit))
        for folder, record, step in ended
    ]


def _step(row: Row) -> Step:
    record = row.record
    if STEP_KEY in record.config:
        return Step(**record.config[STEP_KEY])
    # A record without the key says enough by itself.
    return Step(kind="clean") if row.is_clean else Step(kind="search", threat=record.mode, attacker=record.attacker)


def _beats_guessing(folder: Path, record: Record, audit: AuditFile) -> bool:
    if audit.guessing is not None:
        return folder.name not in audit.guessing
    return record.status == "ok" and fmean(record.test_accuracy) > record.statistics["majority_accuracy"]
