"""The search for the smallest budget that costs the audit's points."""

import math
from dataclasses import dataclass

from graphsiege.analysis.audit.finding import Finding

# The search ends when the budget that fell short is this near to the edits that did not.
CLOSE = 0.9
# A search of its own mostly needs no more than this share of what was cut from a far larger attack.
FRESH_SHARE = 0.7
# Only a search that costs the points lowers the answer, so one whose budget is a long guess aims a little high.
OVERSHOOT = 1.3
EXTRA_REFINEMENTS = 2
LEAST_GROWTH, MOST_GROWTH = 2, 10
# The first edits do the most harm: the loss grows about as this power of the budget.
RETURNS = 0.75


@dataclass(frozen=True)
class Budgets:
    """Those of one threat."""

    fixed: tuple[int, ...]
    """Run in any case, from the largest down, so that a greedy attack is a prefix of a stored one."""
    first: int
    top: int
    refinements: int
    """How many searches may narrow the answer down, once an attack has cost the points."""
    step: int = 1
    """Every budget is a multiple of this: in a targeted audit, the number of targets."""

    def rounded_up(self, budget: float) -> int:
        return self.step * max(1, math.ceil(budget / self.step))

    def rounded_down(self, budget: float) -> int:
        return self.step * math.floor(budget / self.step)

    def larger(self, finding: Finding) -> int | None:
        """The next budget to try while no attack has cost the points."""
        most = finding.withstood
        if finding.cheapest or most >= self.top:
            return None
        if not most:
            return self.first
        loss = finding.loss(finding.worst())
        growth = (OVERSHOOT * finding.points / loss) ** (1 / RETURNS) if loss > 0 else MOST_GROWTH
        wanted = most * min(MOST_GROWTH, max(LEAST_GROWTH, growth))
        return self.top if wanted * LEAST_GROWTH > self.top else self.rounded_up(two_digits(wanted))

    def smaller(self, finding: Finding, made: int) -> int | None:
        """The next budget to try between one that fell short and the fewest edits that did not, after `made` such."""
        cheapest, low = finding.cheapest, finding.withstood
        if cheapest is None or low >= math.floor(CLOSE * cheapest.edits):
            return None
        high = cheapest.edits
        # An answer that may be twice too high would flatter the model, so it gets further searches.
        if made >= self.refinements + (EXTRA_REFINEMENTS if high > 2 * low else 0):
            return None
        low_loss = finding.loss(finding.worst(low))
        guess = low + (high - low) * (finding.points - low_loss) / (finding.loss(cheapest) - low_loss)
        if guess < high / 2:
            guess *= OVERSHOOT
        if all(trial.budget > 2 * high for trial in finding.searches):
            guess = min(guess, FRESH_SHARE * high)
        guess = max(guess, min(low / CLOSE, (low + high) / 2))
        budget = max(low + self.step, self.rounded_down(min(guess, CLOSE * high)))
        return budget if budget < high else None


def two_digits(number: float) -> float:
    return float(f"{number:.2g}")
