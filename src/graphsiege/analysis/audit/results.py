"""All that an audit found, and the status that follows from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from graphsiege.analysis.audit.finding import Finding, clean_trial
from graphsiege.analysis.audit.remedies import Remedy, best_remedy
from graphsiege.analysis.audit.threats import THREATS
from graphsiege.analysis.audit.trials import Trial
from graphsiege.store.audit_file import AuditFile

Status = Literal["pass", "fail", "measured", "undecided"]
# A metric is blind to the hidden class if it holds up although this share of the recall is gone.
LOST_RECALL = 0.5


@dataclass(frozen=True, eq=False)
class Results:
    audit: AuditFile
    trials: list[Trial]

    @cached_property
    def planned(self) -> dict[str, list[str]]:
        """The attackers of each threat."""
        if self.audit.threats:
            return self.audit.threats
        planned: dict[str, dict[str, None]] = {}
        for trial in self.trials:
            if trial.step.threat and trial.step.attacker:
                planned.setdefault(trial.step.threat, {})[trial.step.attacker] = None
        return {threat: list(attackers) for threat, attackers in planned.items()}

    @cached_property
    def clean(self) -> Trial | None:
        """The audited model as it was trained for the first threat."""
        trial = clean_trial(self.trials, self.audit.model, next(iter(self.planned), "poisoning"))
        return trial if trial and trial.is_done else None

    @property
    def hidden_class(self) -> str | None:
        return self.clean.record.hidden_class if self.clean else None

    @cached_property
    def findings(self) -> list[Finding]:
        """For the threats on which the audited model has a result."""
        found = (Finding.of(self.trials, self.audit.model, threat, self.audit.points) for threat in self.planned)
        return [finding for finding in found if finding and finding.done]

    @property
    def weakest(self) -> Finding | None:
        """The threat that needs the fewest edits."""
        edits = {finding: finding.cheapest.edits for finding in self.findings if finding.cheapest}
        return min(edits, key=edits.__getitem__, default=None)

    @property
    def cheapest(self) -> Trial | None:
        return self.weakest.cheapest if self.weakest else None

    @cached_property
    def untested(self) -> dict[str, str]:
        """Every threat without a result, and why."""
        tested = {finding.threat for finding in self.findings}
        return {threat: self._why_untested(threat) for threat in THREATS if threat not in tested}

    def _why_untested(self, threat: str) -> str:
        if threat not in self.planned:
            return self.audit.untested.get(threat, "that was not asked for")
        clean = clean_trial(self.trials, self.audit.model, threat)
        own = [trial for trial in self.trials if trial.model == self.audit.model and trial.step.threat == threat]
        if failed := [trial for trial in (clean, *own) if trial and not trial.is_done]:
            return _failure(failed[0])
        if clean and not clean.beats_guessing:
            return "the model is no better than guessing"
        return "the audit stopped early"

    @cached_property
    def compared_at(self) -> int:
        budgets = (trial.budget for finding in self.findings for trial in finding.searches)
        return self.audit.compared_at or max(budgets, default=0)

    @cached_property
    def remedies(self) -> list[Remedy]:
        names = dict.fromkeys(trial.model for trial in self.trials if trial.model != self.audit.model)
        found = (Remedy.of(self.trials, name, self.findings, self.compared_at) for name in names)
        return [remedy for remedy in found if remedy]

    @property
    def recommended(self) -> Remedy | None:
        """None also if no attack did enough harm to call for one."""
        return best_remedy(self.remedies) if self.cheapest else None

    def objection_to(self, remedy: Remedy) -> str | None:
        """Why it is not the one that is recommended."""
        best = self.recommended
        if best and best is not remedy and not remedy.shortcoming and best.worst.merit >= remedy.worst.merit:
            return f"{best.name} is at least as good in its worst case"
        return remedy.objection

    @property
    def status(self) -> Status:
        threshold = self.audit.min_edits
        if self._useless():
            return "undecided"
        if threshold and self.cheapest and self.cheapest.edits < threshold:
            return "fail"
        if any(self._gaps()):
            return "undecided"
        return "pass" if threshold else "measured"

    @property
    def reason(self) -> str | None:
        """Why it is undecided."""
        return (self._useless() or next(self._gaps())) if self.status == "undecided" else None

    def _useless(self) -> str | None:
        own = [trial for trial in self.trials if trial.model == self.audit.model and trial.step.kind == "clean"]
        if own and all(trial.is_done and not trial.beats_guessing for trial in own):
            return "the model is no better than guessing, so its standing up to attacks would mean nothing"
        return None

    def _gaps(self) -> Iterator[str]:
        """All that keeps the audit from saying that no cheaper attack was found."""
        if not self.audit.finished:
            yield "the audit was interrupted"
        if not self.planned:
            yield "no attack was run"
        for threat in self.planned:
            if threat in self.untested:
                yield f"{threat} was not tested: {self.untested[threat]}"
        for finding in self.findings:
            yield from (_failure(trial) for trial in finding.attacks if not trial.is_done)
            if self.audit.min_edits:
                yield from self._gaps_at_threshold(finding, self.audit.min_edits)
            elif finding.cheapest is None:
                yield from _doubts(finding.at(finding.withstood))
            if self.audit.min_edits or self.cheapest is None:
                yield from self._blindness(finding)

    def _gaps_at_threshold(self, finding: Finding, threshold: int) -> Iterator[str]:
        short = [t for t in finding.searches if t.budget >= threshold - 1 and not finding.costs_points(t)]
        for attacker in self.planned[finding.threat]:
            own = [trial for trial in short if trial.step.attacker == attacker]
            if not own:
                yield f"{attacker} has no run with a budget of {threshold:,} that shows the model to withstand it"
                continue
            nearest = min(own, key=lambda trial: trial.budget)
            yield from _doubts([nearest])
            if finding.loss(nearest) + 2 * finding.loss_error(nearest) > finding.points:
                yield f"the loss to {finding.threat} is too close to {finding.points:g} points to call; raise runs"

    def _blindness(self, finding: Finding) -> Iterator[str]:
        if (hidden := self.hidden_class) is None or finding.clean.on_targets:
            return
        # Where larger attacks do move the metric, only those that the gate would let through matter.
        limit = self.audit.min_edits if finding.cheapest else None
        unnoticed = [t for t in finding.done if not finding.costs_points(t) and t.edits <= (limit or t.edits)]
        before = finding.clean.recall(hidden) or 0
        if any((trial.recall(hidden) or 0) <= (1 - LOST_RECALL) * before for trial in unnoticed):
            yield (
                f"under {finding.threat} the model misses most of the class {hidden}, which its metric hardly shows; "
                "use metric=balanced_accuracy or metric=recall, or lower audit.points"
            )


def _failure(trial: Trial) -> str:
    name = trial.step.attacker or "the job on clean data"
    outcome = "does not apply" if trial.record.status == "not_applicable" else "failed"
    first_line = str(trial.record.reason).partition("\n")[0]
    return f"{name} {outcome} ({first_line})"


def _doubts(trials: list[Trial]) -> Iterator[str]:
    for trial in trials:
        yield from (f"{trial.step.threat} may flatter the model, since {doubt}" for doubt in trial.doubts)
