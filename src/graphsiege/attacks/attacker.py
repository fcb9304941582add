"""The contract of an attacker."""

from abc import abstractmethod
from typing import ClassVar, Literal

from graphsiege.attacks.threat import Knowledge, Mode, ThreatModel
from graphsiege.errors import InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.settings import Settings

Access = Literal["direct", "neighbours", "any"]


class Attacker(Settings):
    """A subclass declares its `threat` and searches in `attack`. Checking and applying flips is done for it."""

    default_mode: ClassVar[Mode] = "poisoning"
    needs_targets: ClassVar[bool] = False
    flips_per_target: ClassVar[int | None] = None
    """Its budget for each target, unless the job says. None: the target's degree."""

    @property
    @abstractmethod
    def threat(self) -> ThreatModel: ...

    @property
    def feature_cost(self) -> float:
        """What one changed feature entry costs, where an edge flip costs 1."""
        return 1.0

    @property
    def target_access(self) -> Access:
        """Whom it controls in a targeted attack, unless the job says: the targets, their neighbours or anyone."""
        return "direct"

    @abstractmethod
    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        """Flips that cost at most `budget`, which is at least 1. `Rules` says which the constraints allow."""


def require_possible(budget: int, possible: float) -> None:
    if budget > possible:
        raise InputError(
            f"the budget is {budget:,} flips, but only {int(possible):,} are possible; "
            "lower the rate or loosen the constraints"
        )
