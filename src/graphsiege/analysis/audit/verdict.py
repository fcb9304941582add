"""An audit's verdict, for programs."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from graphsiege.analysis.audit.finding import Finding
from graphsiege.analysis.audit.fragile import node_cost_shares, node_costs_trial
from graphsiege.analysis.audit.remedies import Remedy
from graphsiege.analysis.audit.results import Results, Status
from graphsiege.analysis.audit.trials import Trial
from graphsiege.analysis.audit.wording import Wording
from graphsiege.store.record import Record

VERDICT_FILE = "verdict.json"
CONSOLE_WIDTH = 110


@dataclass(frozen=True)
class Verdict:
    """The fields but `rerun` are the keys of `verdict.json`, which docs/formats.md describes."""

    status: Status
    reason: str | None
    metric: str | None
    clean: float | None
    hidden_class: str | None
    points: float
    min_edits: int | None
    edits: int | None
    """The fewest that were seen to cost the points, under any threat."""
    interval: tuple[int, int | None]
    """The largest budget below `edits` with which that threat's search fell short, and `edits`."""
    threats: dict[str, dict[str, Any]]
    node_costs: dict[str, Any] | None
    recommendation: dict[str, Any] | None
    defenses: dict[str, dict[str, Any]]
    sentences: list[str]
    commands: dict[str, str]
    """For each job that the sentences cite, what runs it again."""
    rerun: Callable[[int], Record] | None = field(default=None, repr=False, compare=False)
    """After an audit from Python: runs the job with this number again, and returns its record."""

    @classmethod
    def of(cls, results: Results) -> Verdict:
        wording, clean, cheapest = Wording(results), results.clean, results.cheapest
        sentences = wording.sentences()
        deciding = [results.weakest] if results.weakest else results.findings
        withstood = min((finding.withstood for finding in deciding), default=0)
        edits = cheapest.edits if cheapest else None
        threats = {finding.threat: _threat(finding) for finding in results.findings}
        cited = sorted(wording.cited.values(), key=results.trials.index)
        return cls(
            status=results.status,
            reason=results.reason,
            metric=clean.record.metric if clean else None,
            clean=clean.score if clean else None,
            hidden_class=results.hidden_class,
            points=results.audit.points,
            min_edits=results.audit.min_edits,
            edits=edits,
            interval=(withstood, edits),
            threats=threats | {threat: {"reason": reason} for threat, reason in results.untested.items()},
            node_costs=_node_costs(node_costs_trial(results)),
            recommendation=_remedy(results.recommended, results) if results.recommended else None,
            defenses={remedy.name: _remedy(remedy, results) for remedy in results.remedies},
            sentences=sentences,
            commands={trial.number: trial.step.command for trial in cited if trial.step.command},
        )

    @property
    def threshold_missed(self) -> str | None:
        """Why a gate should stay closed."""
        return self.sentences[0] if self.min_edits and self.status != "pass" else None

    def to_json(self) -> dict[str, Any]:
        return {"format_version": 1} | {name: value for name, value in vars(self).items() if name != "rerun"}

    def console_text(self) -> str:
        commands = "".join(f"[{number}] {command}\n" for number, command in self.commands.items())
        lines = [textwrap.fill(sentence, CONSOLE_WIDTH, subsequent_indent="  ") for sentence in self.sentences]
        verdict = "\n".join(lines) + "\n\n"
        return f"These commands reproduce the verdict's figures:\n{commands}\n{verdict}" if commands else verdict


def _threat(finding: Finding) -> dict[str, Any]:
    cheapest = finding.cheapest
    return {
        "edits": cheapest.edits if cheapest else None,
        "score": cheapest.score if cheapest else None,
        "job": cheapest.number if cheapest else None,
        "command": cheapest.step.command if cheapest else None,
        "withstood": finding.withstood,
        "clean": finding.clean.score,
        "curve": [list(point) for point in finding.curve],
    }


def _node_costs(trial: Trial | None) -> dict[str, Any] | None:
    if trial is None:
        return None
    total, shares = node_cost_shares(trial)
    return {"nodes": total, "shares": [list(pair) for pair in shares.items()], "job": trial.number}


def _remedy(remedy: Remedy, results: Results) -> dict[str, Any]:
    clean, audited = remedy.costliest
    return {
        "name": remedy.name,
        "clean": remedy.clean.score,
        "price": audited.merit - clean.merit,
        "worst": remedy.worst.score,
        "budget": remedy.budget,
        "objection": results.objection_to(remedy),
    }
