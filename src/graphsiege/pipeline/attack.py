"""An attack from its settings to checked flips, by way of the cache."""

from __future__ import annotations

import math
import time
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat
from torch import Tensor

from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.check import checked_apply
from graphsiege.attacks.engine.greedy import GreedyAttacker, Move, as_flips
from graphsiege.attacks.none import NoAttack
from graphsiege.attacks.precomputed import Precomputed
from graphsiege.attacks.threat import Knowledge, Mode, Victim
from graphsiege.defenses.defender import Defender
from graphsiege.errors import InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips, budget_for, exact
from graphsiege.graph.graph import Graph
from graphsiege.pipeline.limits import Limits
from graphsiege.pipeline.targets import Targets, restricted
from graphsiege.settings import Seed, Settings
from graphsiege.store.cache import Entry, content_key, locked_entry
from graphsiege.store.flips_file import flips_from_arrays, flips_to_arrays


@dataclass(frozen=True, eq=False)
class Attacked:
    flips: Flips
    graph: Graph
    seconds: float
    """What the search took when it was computed."""
    cached: bool
    queries: int


class Attack(Settings):
    """Who attacks, how much, where and when."""

    attacker: Attacker | Precomputed
    rate: NonNegativeFloat = 0.1
    seed: Seed = 0
    mode: Mode | None = None
    """None: the mode of the attacker's own paper."""
    limits: Limits = Limits()
    targets: Targets | None = None

    @property
    def resolved_mode(self) -> Mode:
        return self.mode or (self.attacker.default_mode if isinstance(self.attacker, Attacker) else "poisoning")

    def plan(
        self,
        dataset: Dataset,
        defender: Defender | None = None,
        runs: int = 1,
        seed: int = 0,
        data_dir: Path | None = None,
    ) -> AttackPlan:
        """`defender`, `runs` and `seed` describe the victim, for the attackers that may query or study it."""
        attacker, graph = self.attacker, dataset.graph
        victim = Victim(defender, runs, seed, self.resolved_mode) if defender else None
        constraints = self.limits.resolve(dataset, self.seed)
        plan = AttackPlan(NoAttack(), float(exact(self.rate)), budget_for(self.rate, graph), constraints, self.seed)
        targets = self.targets or (Targets() if isinstance(attacker, Attacker) and attacker.needs_targets else None)
        if targets:
            if isinstance(attacker, Attacker) and not targets.budget:
                targets = targets.replace(budget=attacker.flips_per_target)
            nodes, budgets = targets.choose(dataset, self.seed)
            access = targets.access or (attacker.target_access if isinstance(attacker, Attacker) else "any")
            plan = replace(
                plan.spending(int(budgets.sum()), graph),
                constraints=restricted(constraints, graph, nodes, budgets, access),
                targets=nodes,
                target_budgets=budgets,
                targets_text=targets.describe(len(nodes), access),
            )
        if isinstance(attacker, Precomputed):
            flips, cost = attacker.load(dataset, data_dir)
            return replace(plan.spending(math.ceil(flips.cost(cost)), graph), given=flips, feature_cost=cost)
        if attacker.threat.victim == "none":
            victim = None
        elif victim is None:
            raise InputError(f"{type(attacker).__name__} attacks a particular model, so it needs a defender")
        return replace(plan, attacker=attacker, victim=victim, feature_cost=attacker.feature_cost)


@dataclass(frozen=True, eq=False)
class AttackPlan:
    """An attack on one data set, with everything in numbers."""

    attacker: Attacker
    rate: float
    budget: int
    constraints: Constraints
    seed: int
    feature_cost: float = 1.0
    victim: Victim | None = None
    targets: Tensor | None = None
    target_budgets: Tensor | None = None
    targets_text: str | None = None
    given: Flips | None = None

    def spending(self, budget: int, graph: Graph) -> AttackPlan:
        return replace(self, budget=budget, rate=budget / max(1, graph.num_edges))

    @property
    def searches(self) -> bool:
        return self.budget > 0 and not isinstance(self.attacker, NoAttack)

    @property
    def threat(self) -> dict[str, Any]:
        return {} if self.given else asdict(self.attacker.threat)

    @cached_property
    def _search_parts(self) -> list[Any]:
        victim = self.victim and vars(self.victim)
        return [self.attacker, self.constraints, self.seed, victim, self.targets, self.target_budgets]

    @property
    def key_parts(self) -> list[Any]:
        """What decides the attacked graph, beside the data set. All ways of leaving it clean are one."""
        if self.searches:
            return [*self._search_parts, self.budget]
        return [self.given and vars(self.given), self.given and self.constraints, self.targets]

    def run(self, dataset: Dataset, cache_dir: Path | None = None) -> Attacked:
        """Attacks on the device that the data set is on."""
        flips, seconds, cached, queries = self.given or Flips(), 0.0, False, 0
        if self.searches:
            greedy = isinstance(self.attacker, GreedyAttacker)
            parts = self._search_parts if greedy else self.key_parts
            with locked_entry(cache_dir, "attacks", content_key(AttackPlan, dataset.identity, parts)) as entry:
                knowledge = self._knowledge(dataset)
                flips, seconds, cached, queries = (self._continue if greedy else self._search)(knowledge, entry)
        graph = checked_apply(dataset.graph, flips, self.budget, self.constraints, self.feature_cost)
        return Attacked(flips.to(graph.device), graph, seconds, cached, queries)

    def _knowledge(self, dataset: Dataset) -> Knowledge:
        aims = (None if part is None else part.to(dataset.graph.device) for part in (self.targets, self.target_budgets))
        return Knowledge.granted(self.attacker.threat, dataset, self.victim, *aims)

    def _search(self, knowledge: Knowledge, entry: Entry) -> tuple[Flips, float, bool, int]:
        if stored := entry.load():
            return flips_from_arrays(stored), float(stored["seconds"]), True, int(stored["queries"])
        start = time.perf_counter()
        # An attacker that sees no features has no columns for the fixed ones to refer to.
        constraints = self.constraints if self.attacker.threat.features else self.constraints.replace(fixed_features=())
        flips = self.attacker.attack(knowledge, self.budget, constraints, self.seed)
        seconds = time.perf_counter() - start
        entry.save(flips_to_arrays(flips) | {"seconds": seconds, "queries": knowledge.queries})
        return flips, seconds, False, knowledge.queries

    def _continue(self, knowledge: Knowledge, entry: Entry) -> tuple[Flips, float, bool, int]:
        """Takes a prefix of the stored moves, and first extends them if they fall short."""
        assert isinstance(self.attacker, GreedyAttacker)
        stored = entry.load() or {"moves": np.empty(0), "seconds": np.empty(0)}
        moves, seconds = [Move(*move) for move in stored["moves"].tolist()], stored["seconds"].tolist()
        cached = self.attacker.affordable(moves, self.budget) is not None
        if not cached:
            resumed, start = bool(moves), time.perf_counter()
            for move in self.attacker.continued(knowledge, self.budget, self.constraints, self.seed, moves[:]):
                if resumed:
                    # Set-up and replay are already in the stored time, and the first new move goes as their mean.
                    start, resumed = time.perf_counter() - seconds[-1] * (1 + 1 / len(moves)), False
                moves.append(move)
                seconds.append(time.perf_counter() - start)
            entry.save({"moves": np.array(moves, dtype=np.int64), "seconds": np.array(seconds)})
        taken = self.attacker.affordable(moves, self.budget) or []
        return as_flips(taken), seconds[max(0, len(taken) - 1)], cached, 0
