"""The greedy search (Li et al., Algorithm 1): take the best flip, update the gradient, repeat."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Literal, NamedTuple, Protocol

import torch
from pydantic import PositiveFloat

from graphsiege.attacks.attacker import Attacker, require_possible
from graphsiege.attacks.engine.best import Best
from graphsiege.attacks.engine.scores import FeatureGradient
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rules import Rules
from graphsiege.errors import NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips, exact
from graphsiege.progress import progress

FlipKinds = Literal["auto", "edges", "features", "both"]


class PairScores(Protocol):
    def best_flip(self, rules: Rules) -> Best: ...


class Objective(Protocol):
    """A loss to be maximised, which follows the graph through its changes. Its gradients come without autograd."""

    def apply(self, flips: Flips) -> None: ...

    def gradients(self, step: int) -> tuple[PairScores, FeatureGradient]:
        """At the current state, after `step` flips."""


class Move(NamedTuple):
    """One flip: of the pair (node, other), or of the feature entry (node, other)."""

    is_feature: bool
    node: int
    other: int


def as_flips(moves: Iterable[Move], device: torch.device | str = "cpu") -> Flips:
    parts: tuple[list, list] = [], []
    for move in moves:
        parts[move.is_feature].append(move[1:])
    edges, features = (torch.tensor(part, dtype=torch.long, device=device).view(-1, 2) for part in parts)
    return Flips(edges, features)


class GreedyAttacker(Attacker):
    """Its moves do not depend on the budget, so a smaller attack is a prefix of a larger one."""

    flip: FlipKinds = "auto"
    """`auto` is both, or edges alone where features are real-valued or only identify the nodes."""
    beta: PositiveFloat = 1.0
    """The cost of a feature flip. An edge flip costs 1."""

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.flip == "edges":
            idle["beta"] = "it is the cost of a feature flip, and flip=edges"
        return idle

    @property
    def feature_cost(self) -> float:
        return self.beta

    @abstractmethod
    def objective(self, knowledge: Knowledge, seed: int) -> Objective: ...

    def rules(self, knowledge: Knowledge, constraints: Constraints) -> Rules:
        return Rules(knowledge.graph, constraints)

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        moves = list(self.continued(knowledge, budget, constraints, seed, []))
        return as_flips(self.affordable(moves, budget) or [], knowledge.graph.device)

    def affordable(self, moves: list[Move], budget: int) -> list[Move] | None:
        """The longest prefix within the budget, or None if more moves are needed to tell."""
        spent, costs = Fraction(0), (1, exact(self.beta))
        for index, move in enumerate(moves):
            spent += costs[move.is_feature]
            if spent >= budget:
                return moves[: index + (spent == budget)]
        return None

    def continued(
        self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int, done: list[Move]
    ) -> Iterator[Move]:
        """The moves that follow `done`, up to the one that reaches or passes the budget."""
        # The search's many small steps are faster in inference mode, whose tensors must not end up cached in a
        # graph that is trained on later.
        scaled = knowledge.scaled()
        graph = scaled.graph.uncached()
        # The rules go by the user's values, since scaling can make a column of 0 and 5 look binary.
        rules = self.rules(replace(knowledge, graph=knowledge.graph.uncached()), constraints)
        knowledge = replace(scaled, graph=graph)
        edges, features = self._kinds(rules)
        require_possible(
            budget,
            edges * rules.possible_edge_flips() + features * self.beta * rules.possible_feature_flips(),
        )
        spent, step, costs = Fraction(0), 0, (1, exact(self.beta))
        with progress(type(self).__name__, budget) as bar:
            objective = self.objective(knowledge, seed)
            while spent < budget:
                # Earlier moves are replayed one by one, so that rounding is as it was without the break.
                move = done[step] if step < len(done) else self._best(objective, rules, step, edges, features)
                if move is None:
                    require_possible(budget, float(spent))
                    return
                if step >= len(done):
                    yield move
                with torch.inference_mode():
                    rules.record(flips := as_flips([move], graph.device))
                    objective.apply(flips)
                spent, step = spent + costs[move.is_feature], step + 1
                bar.update(min(int(spent), budget) - bar.n)

    def _kinds(self, rules: Rules) -> tuple[bool, bool]:
        """Whether edges, and whether features, take part."""
        can_flip = bool(rules.flippable_columns.any())
        if self.flip == "auto":
            return True, can_flip and not rules.graph.has_identity_features
        if self.flip != "edges" and not can_flip:
            raise NotApplicable(f"flip={self.flip} needs a binary feature column that is free to change")
        return self.flip != "features", self.flip != "edges"

    @torch.inference_mode()
    def _best(self, objective: Objective, rules: Rules, step: int, edges: bool, features: bool) -> Move | None:
        pair_gradient, feature_gradient = objective.gradients(step)
        pair = pair_gradient.best_flip(rules) if edges else Best(-math.inf)
        if features and (entry := feature_gradient.best_flip(rules, pair.score * self.beta).place):
            return Move(True, *entry)
        return pair.place and Move(False, *sorted(pair.place))
