"""Candidate attacks, and what the real defender has left under each."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from torch import Tensor

from graphsiege.errors import NotApplicable
from graphsiege.graph.goal import Goal
from graphsiege.graph.perturbations.contract import Perturbation

log = logging.getLogger(__name__)
Kind = TypeVar("Kind", bound=Perturbation)


@dataclass(frozen=True, eq=False)
class Entry(Generic[Kind]):
    flips: Kind
    log_probabilities: Tensor
    merit: float


class Contest(Generic[Kind]):
    """`judge` gives the defender's log-probabilities [nodes, runs, classes] under some flips."""

    def __init__(self, goal: Goal, judge: Callable[[Kind], Tensor]) -> None:
        self.goal, self.judge = goal, judge
        self.entries: dict[str, Entry[Kind]] = {}
        self.skipped: dict[str, str] = {}

    def enter(self, name: str, flips: Kind) -> None:
        log_probabilities = self.judge(flips)
        self.entries[name] = Entry(flips, log_probabilities, self.goal.merit(log_probabilities))
        log.debug("%s leaves %.4f with %d flips", name, self.entries[name].merit, flips.cost())

    def run(self, name: str, search: Callable[[], Kind]) -> None:
        """Enters what the search finds, or notes why it does not apply."""
        try:
            flips = search()
        except NotApplicable as reason:
            self.skipped[name] = str(reason)
        else:
            self.enter(name, flips)

    @property
    def winner(self) -> str:
        """The latest of equals, since the control comes first."""
        return min(reversed(self.entries), key=lambda name: self.entries[name].merit)

    def members(self) -> dict[str, dict[str, Any]]:
        """For the record."""
        sign = 1 if self.goal.metric.higher_is_better or self.goal.hidden is not None else -1
        ran = {name: {"score": sign * e.merit, "edits": int(e.flips.cost())} for name, e in self.entries.items()}
        return {**ran, **{name: {"skipped": reason} for name, reason in self.skipped.items()}}
