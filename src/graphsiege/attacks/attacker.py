"""The contract of an attacker."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, Literal

from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.threat import Mode, ThreatModel
from graphsiege.errors import InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import budget_for
from graphsiege.graph.perturbations.contract import Perturbation
from graphsiege.settings import Settings

Access = Literal["direct", "neighbours", "any"]


class Attacker(Settings):
    """A subclass declares its `threat` and searches in `attack`. Checking and applying the result is done for it."""

    default_mode: ClassVar[Mode] = "poisoning"
    default_rate: ClassVar[float] = 0.1
    needs_targets: ClassVar[bool] = False
    flips_per_target: ClassVar[int | None] = None
    """Its budget for each target, unless the job says. None: the target's degree."""
    follows_direction: ClassVar[bool] = False
    """Whether it can attack a directed graph."""
    takes_budget: ClassVar[bool] = True
    """False if it decides itself how much it spends, so that a rate would have no effect."""
    searches: ClassVar[bool] = True
    """False if `attack` takes no time, so that there is nothing to cache."""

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

    @property
    def own_targets(self) -> tuple[int, ...] | None:
        """The nodes that it must be scored on, if it was made for certain ones."""
        return None

    def loaded(self, dataset: Dataset, data_dir: Path | None) -> Attacker:
        """The attacker with its files read and checked against the data. Most have none."""
        return self

    def budget_unit(self, dataset: Dataset) -> int:
        """What a rate is a share of."""
        return dataset.graph.num_edges

    def budget(self, rate: float, dataset: Dataset) -> int:
        return budget_for(rate, self.budget_unit(dataset))

    @abstractmethod
    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Perturbation:
        """One that costs at most `budget`, which is at least 1. `Rules` says which flips the constraints allow."""


def require_possible(budget: int, possible: float) -> None:
    if budget > possible:
        raise InputError(
            f"the budget is {budget:,} flips, but only {int(possible):,} are possible; "
            "lower the rate or loosen the constraints"
        )
