"""What one threat does to one model. The search for the budget and the verdict both read it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from graphsiege.analysis.audit.threats import THREATS
from graphsiege.analysis.audit.trials import Trial, variance_of_mean

# A loss of exactly the audit's points must count, whatever the rounding.
ROUNDING = 1e-9


def clean_trial(trials: Iterable[Trial], model: str, threat: str) -> Trial | None:
    """The model without an attack, trained as it is for this threat."""
    own = [trial for trial in trials if trial.model == model and trial.step.kind == "clean"]
    for_mode = [trial for trial in own if trial.record.mode == THREATS[threat].mode]
    for_any = [trial for trial in own if trial.step.threat is None]
    return next(iter(for_mode + for_any), None)


@dataclass(frozen=True, eq=False)
class Finding:
    threat: str
    clean: Trial
    attacks: list[Trial]
    """With those that gave no result."""
    points: float

    @classmethod
    def of(cls, trials: list[Trial], model: str, threat: str, points: float) -> Finding | None:
        """None if the model has no clean result."""
        clean = clean_trial(trials, model, threat)
        if clean is None or not clean.is_done:
            return None
        own = [trial for trial in trials if trial.model == model and trial.step.threat == threat]
        return cls(threat, clean, [trial for trial in own if trial.step.kind not in ("clean", "node_costs")], points)

    @property
    def done(self) -> list[Trial]:
        return [trial for trial in self.attacks if trial.is_done]

    @property
    def searches(self) -> list[Trial]:
        """The finished attacks that were made for their budget, and not cut down from a larger one."""
        return [trial for trial in self.done if trial.step.kind != "trimmed"]

    def loss(self, trial: Trial) -> float:
        """In points."""
        return 100 * (self.clean.merit - trial.merit)

    def loss_error(self, trial: Trial) -> float:
        """The loss's standard error over the runs, which have the same seeds with and without the attack."""
        losses = [100 * (before - after) for before, after in zip(self.clean.scores, trial.scores, strict=True)]
        return variance_of_mean(losses, trial.record.independent_runs) ** 0.5

    def costs_points(self, trial: Trial) -> bool:
        return self.is_far_below(trial.merit)

    def is_far_below(self, merit: float) -> bool:
        return 100 * (self.clean.merit - merit) >= self.points - ROUNDING

    @property
    def cheapest(self) -> Trial | None:
        """The attack with the fewest edits that costs the audit's points."""
        return min(filter(self.costs_points, self.done), key=lambda trial: (trial.edits, trial.merit), default=None)

    @property
    def withstood(self) -> int:
        """The largest budget below that, on which every search fell short. 0 if none was run."""
        limit = self.cheapest.edits if self.cheapest else float("inf")
        return max((trial.budget for trial in self.searches if trial.budget < limit), default=0)

    def worst(self, budget: float = float("inf")) -> Trial:
        """An attack with fewer edits counts at a larger budget too, and so does none at all."""
        allowed = [trial for trial in self.done if trial.edits <= budget]
        return min([*allowed, self.clean], key=lambda trial: (trial.merit, trial is self.clean, trial.edits))

    @property
    def curve(self) -> list[tuple[int, float]]:
        """The worst score at each number of edits that was allowed or spent."""
        amounts = {0, *(trial.edits for trial in self.done), *(trial.budget for trial in self.done)}
        return [(amount, self.worst(amount).score) for amount in sorted(amounts)]

    def at(self, budget: int) -> list[Trial]:
        """The searches with this budget, finished or not."""
        return [trial for trial in self.attacks if trial.step.kind != "trimmed" and trial.budget == budget]
