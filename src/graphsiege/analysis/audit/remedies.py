"""Whether another model does better than the audited one, under the same attacks."""

from __future__ import annotations

from dataclasses import dataclass

from graphsiege.analysis.audit.finding import Finding
from graphsiege.analysis.audit.trials import Trial

# Two trainings of one model often differ by this much.
SMALLEST_GAIN = 0.02


def noise(first: Trial, second: Trial) -> float:
    """Two standard errors of the difference in score, from the runs and from the sample of nodes that is scored."""
    spread = 0.0
    for trial in (first, second):
        share = min(1, abs(trial.score))
        spread += trial.run_variance + share * (1 - share) / trial.sample_size
    return max(SMALLEST_GAIN, 2 * spread**0.5)


@dataclass(frozen=True, eq=False)
class Remedy:
    """A defense beside the audited model, at the one budget with which both were attacked."""

    name: str
    findings: list[Finding]
    audited: list[Finding]
    budget: int

    @classmethod
    def of(cls, trials: list[Trial], name: str, audited: list[Finding], budget: int) -> Remedy | None:
        """None if it has no clean result."""
        found = (Finding.of(trials, name, finding.threat, finding.points) for finding in audited)
        findings = [finding for finding in found if finding]
        return cls(name, findings, audited, budget) if findings else None

    @property
    def clean(self) -> Trial:
        return self.findings[0].clean

    @property
    def costliest(self) -> tuple[Trial, Trial]:
        """Its clean job and the audited model's, for the way of training in which it is furthest behind."""
        audited = {finding.threat: finding.clean for finding in self.audited}
        pairs = [(finding.clean, audited[finding.threat]) for finding in self.findings]
        return min(pairs, key=lambda pair: pair[0].merit - pair[1].merit)

    @property
    def worst(self) -> Trial:
        return min((finding.worst(self.budget) for finding in self.findings), key=lambda trial: trial.merit)

    @property
    def to_beat(self) -> Trial | None:
        """The audited model's worst result with this very budget. Its further searches would be unfair to it."""
        met = [trial for finding in self.audited for trial in finding.at(self.budget) if trial.is_done]
        return min(met, key=lambda trial: trial.merit, default=None)

    @property
    def shortcoming(self) -> str | None:
        """Why it is out, whatever further attacks would find."""
        worst, to_beat = self.worst, self.to_beat
        attacks = [trial for finding in self.findings for trial in finding.attacks]
        if not all(finding.clean.beats_guessing for finding in self.findings):
            return "it is no better than guessing on clean data"
        if to_beat is None:
            return "the audited model has no result to compare it with"
        if worst.merit <= to_beat.merit:
            return "it is no better in its worst case"
        if worst.merit - to_beat.merit < noise(worst, to_beat):
            return "it is not clearly better in its worst case"
        if not worst.on_targets and worst.record.higher_is_better and worst.score <= worst.guess:
            return "its worst case is no better than guessing"
        if failed := [trial for trial in attacks if not trial.is_done]:
            return f"{failed[0].step.attacker} gave no result against it"
        if doubts := [doubt for trial in attacks for doubt in trial.doubts]:
            return f"its result may flatter it, since {doubts[0]}"
        return None

    @property
    def objection(self) -> str | None:
        """Why it cannot be recommended."""
        if self.shortcoming is None and not _met(self.audited, self.budget) <= _met(self.findings, self.budget):
            return "it was not attacked as hard as the audited model"
        return self.shortcoming

    @property
    def was_studied(self) -> bool:
        """Whether an attack was made for this very defense, or none needs to be since it ignores what they change."""
        attacks = [trial for finding in self.findings for trial in finding.done]
        return any(t.step.kind == "replayed" or t.record.threat.get("victim", "none") != "none" for t in attacks)


def _met(findings: list[Finding], budget: int) -> set[tuple[str, str | None]]:
    return {(f.threat, trial.step.attacker) for f in findings for trial in f.at(budget) if trial.is_done}


def best_remedy(remedies: list[Remedy]) -> Remedy | None:
    sound = [remedy for remedy in remedies if remedy.objection is None]
    return max(sound, key=lambda remedy: remedy.worst.merit, default=None)
