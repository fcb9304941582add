"""An attack from its settings to checked, attacked data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from pydantic import NonNegativeFloat, NonNegativeInt

from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.check import checked_apply
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.threat import Mode
from graphsiege.attacks.victim import Victim
from graphsiege.data.names import Name, find_class
from graphsiege.errors import GraphsiegeError, InputError, NotApplicable
from graphsiege.graph.changes import Changes
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips, exact
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph
from graphsiege.graph.perturbations.contract import Origin, Perturbation
from graphsiege.metrics.metric import Metric
from graphsiege.pipeline.limits import Limits
from graphsiege.pipeline.search import Found, cached_search
from graphsiege.pipeline.targets import ChosenTargets, Targets
from graphsiege.settings import Seed, Settings


@dataclass(frozen=True, eq=False)
class Attacked:
    """The data after an attack, and what the attack did."""

    dataset: Dataset
    mode: Mode
    changes: Changes
    found: Found

    @property
    def flips(self) -> Perturbation:
        return self.found.perturbation

    @property
    def graph(self) -> Graph:
        return self.dataset.graph


class Attack(Settings):
    """Who attacks, how much, where and when, in the user's terms."""

    attacker: Attacker
    rate: NonNegativeFloat | None = None
    """The budget as a share of the edges. None: 0.1, unless the budget comes from elsewhere."""
    budget: NonNegativeInt | None = None
    """A number of edits, in place of a rate."""
    seed: Seed = 0
    mode: Mode | None = None
    """None: evasion against a model that came trained, else the mode of the attacker's own paper."""
    limits: Limits = Limits()
    targets: Targets | None = None
    hide: Name | None = None
    """The class whose nodes the attacker wants to pass as another."""

    def mode_against(self, trained: bool) -> Mode:
        if trained and self.mode == "poisoning":
            raise InputError("poisoning changes what a model learns, and this one is trained already; use mode=evasion")
        return self.mode or ("evasion" if trained else self.attacker.default_mode)

    def hidden_class(self, dataset: Dataset) -> int | None:
        return None if self.hide is None else find_class(dataset, self.hide, "goal.hide")

    def plan(
        self, dataset: Dataset, victim: Victim | None = None, metric: Metric | None = None, data_dir: Path | None = None
    ) -> PlannedAttack:
        """Checks the settings against the data, and turns them into numbers."""
        attacker = self.attacker.loaded(dataset, data_dir)
        mode = self.mode_against(victim is not None and victim.defender.is_trained)
        if victim is None and attacker.threat.victim != "none":
            raise InputError(f"{type(attacker).__name__} attacks a particular model, so it needs a victim")
        if victim and mode == "evasion":
            victim.require_other_graphs()
        if dataset.graph.directed and not attacker.follows_direction:
            raise NotApplicable("this attacker needs an undirected graph; probe, auto and inject follow direction")
        constraints, targets = self.limits.resolve(dataset, self.seed), self._targets(dataset, attacker)
        if targets and targets.access:
            constraints = targets.restricting(constraints, dataset.graph)
        rate, budget = self._budget(dataset, attacker, targets)
        goal = self._goal(dataset, attacker, mode, targets, metric)
        return PlannedAttack(dataset, attacker, mode, rate, budget, constraints, goal, self.seed, targets, victim)

    def _targets(self, dataset: Dataset, attacker: Attacker) -> ChosenTargets | None:
        if not attacker.takes_budget:
            # Its edits are fixed, so targets only say where it is scored.
            if self.targets:
                return self.targets.for_scoring(dataset, self.seed)
            return ChosenTargets.given(attacker.own_targets, dataset) if attacker.own_targets else None
        targets = self.targets or (Targets() if attacker.needs_targets else None)
        return targets.choose(dataset, attacker, self.seed) if targets else None

    def _budget(self, dataset: Dataset, attacker: Attacker, targets: ChosenTargets | None) -> tuple[float, int]:
        """As a rate and as a number."""
        if self.rate is not None and self.budget is not None:
            raise InputError("give rate or budget, not both")
        given = "rate" if self.budget is None else "budget"
        if attacker.takes_budget and not targets:
            if self.budget is None:
                rate = attacker.default_rate if self.rate is None else float(exact(self.rate))
                return rate, attacker.budget(rate, dataset)
            budget = self.budget
        elif self.rate is not None or self.budget is not None:
            cause = "targets.budget sets the flips for each target" if attacker.takes_budget else "its edits are fixed"
            raise InputError(f"{given} would have no effect on this attack, since {cause}; leave it out")
        elif targets and attacker.takes_budget:
            budget = int(targets.budgets.sum())
        else:
            budget = attacker.budget(attacker.default_rate, dataset)
        return budget / max(1, attacker.budget_unit(dataset)), budget

    def _goal(
        self, dataset: Dataset, attacker: Attacker, mode: Mode, targets: ChosenTargets | None, metric: Metric | None
    ) -> Goal:
        hidden = self.hidden_class(dataset)
        metric = dataset.metric(metric, hidden)
        scored = targets.nodes if targets else dataset.split.test
        goal = Goal(scored, balanced=dataset.weighs_classes(metric), metric=metric)
        if hidden is not None:
            nodes = scored[dataset.labels[scored] == hidden]
            if not len(nodes):
                raise InputError(f"goal.hide={self.hide}: none of the scored nodes has that class")
            return replace(goal, nodes=nodes, labels=dataset.labels[nodes], hidden=hidden)
        if targets or mode == "evasion" or attacker.threat.labels in ("targets", "all"):
            return goal
        # Poison spreads through training, so its attacker need not be told which nodes are scored.
        return replace(goal, nodes=torch.arange(dataset.graph.num_nodes, device=scored.device), specific=False)


@dataclass(frozen=True, eq=False)
class PlannedAttack:
    """An `Attack` on one data set, with everything in numbers."""

    dataset: Dataset
    attacker: Attacker
    mode: Mode
    rate: float
    budget: int
    constraints: Constraints
    goal: Goal
    seed: int
    targets: ChosenTargets | None
    victim: Victim | None

    @property
    def studies_victim(self) -> bool:
        return self.attacker.threat.victim != "none"

    def knowledge(self) -> Knowledge:
        nodes, budgets = (self.targets.nodes, self.targets.budgets) if self.targets else (None, None)
        return Knowledge.granted(
            self.attacker.threat,
            self.dataset,
            self.victim,
            goal=self.goal,
            mode=self.mode,
            targets=nodes,
            target_budgets=budgets,
        )

    def _key_parts(self) -> list[Any]:
        """What decides the search, beside the budget: all that the attacker is handed."""
        goal = [self.goal.nodes, self.goal.specific, self.goal.hidden, self.goal.balanced, self.goal.metric]
        target_budgets = self.targets.budgets if self.targets else None
        victim = self.victim.key_parts if self.victim and self.studies_victim else None
        handed = [self.dataset.identity, self.mode, goal, target_budgets, victim, self.constraints, self.seed]
        return [PlannedAttack, self.attacker, handed]

    def run(self, cache_dir: Path | None = None) -> Attacked:
        """Attacks on the device that the data set is on."""
        attacker, dataset, found = self.attacker, self.dataset, Found(Flips())
        if self.budget:
            # An attacker that sees no features has no columns for the fixed ones to refer to.
            constraints = self.constraints if attacker.threat.features else self.constraints.replace(fixed_features=())
            cache_dir = cache_dir if attacker.searches else None
            found = cached_search(
                attacker, self.knowledge(), self.budget, constraints, self.seed, cache_dir, self._key_parts()
            )
        attacked, changes = checked_apply(
            dataset, found.perturbation, self.budget, self.constraints, attacker.feature_cost, attacker.threat
        )
        # Only an attacker that meets the victim can learn that nothing helps.
        if self.budget and attacker.searches and not changes and not self.studies_victim:
            raise GraphsiegeError(
                f"the search failed: {type(attacker).__name__} changed nothing with a budget of {self.budget:,}; "
                "check that the features are scaled and that the constraints leave something to change"
            )
        perturbation = replace(found.perturbation.to(dataset.graph.device), origin=Origin.of(dataset))
        return Attacked(attacked, self.mode, changes, replace(found, perturbation=perturbation))
