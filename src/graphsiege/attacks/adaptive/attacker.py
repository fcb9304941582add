"""The adaptive attack."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from graphsiege.attacks.adaptive.imitation import Imitation, imitations
from graphsiege.attacks.adaptive.objective import Objective
from graphsiege.attacks.adaptive.search import Schedule, search
from graphsiege.attacks.adaptive.stand_ins import StandIn
from graphsiege.attacks.attacker import Attacker, require_possible
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.surrogates import SEED_OFFSET
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import derive_seed

CANDIDATES = 5


class Adaptive(Attacker):
    """Knows the defender's design, and takes gradients through the training of a stand-in for it.

    It sees the training labels, but neither the validation labels nor the victim's weights.
    """

    oracle: bool = False
    """It knows the labels of the nodes that it aims at. Otherwise it guesses them."""
    stand_in: StandIn | None = None
    """For the defender's network. None: the attack finds one."""
    round_share: Annotated[float, Field(gt=0, le=1)] = 0.05
    """The share of the budget that each of the first steps adds."""
    revisions: NonNegativeInt = 100
    """The steps that follow, once the budget is spent."""
    partners: PositiveInt = 1280
    """How many randomly drawn nodes a node is scored against in each step."""
    temperature: NonNegativeFloat = 0.0
    """Gumbel noise on the gains, in units of their spread."""
    sharpness: PositiveFloat = 2.0
    """The factor on the stand-in's standardised scores in the attacker's loss."""
    inner_steps: PositiveInt = 100
    """The most steps that one training of the stand-in takes."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="targets" if self.oracle else "train", victim="design")

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        require_possible(budget, Rules(knowledge.graph, constraints).possible_edge_flips())
        name, flips = next(self.candidates(knowledge, budget, constraints, seed))
        require_possible(budget, len(flips.edges))
        knowledge.findings["stand_in"] = name
        return flips

    def candidates(
        self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int, effort: float = 1.0
    ) -> Iterator[tuple[str, Flips]]:
        """Named attacks on different imitations of the defender, the most promising first, each searched when asked.

        Their total time is about in proportion to `effort`, which sets both their number and their length.
        """
        factor = effort**0.5
        opening = math.ceil(factor / self.round_share)
        schedule = Schedule(opening, opening + round(factor * self.revisions), self.partners, self.temperature)
        chosen = imitations(knowledge, self.stand_in, seed + SEED_OFFSET)[: max(1, round(factor * CANDIDATES))]
        for number, imitation in enumerate(chosen):
            pairs = self._search(
                imitation, knowledge.scaled(), budget, constraints, schedule, derive_seed(seed, number)
            )
            if knowledge.graph.directed:
                pairs = _directed(pairs, knowledge.graph, constraints)
            yield imitation.name, Flips(pairs)

    @torch.enable_grad()
    def _search(
        self,
        imitation: Imitation,
        knowledge: Knowledge,
        budget: int,
        constraints: Constraints,
        schedule: Schedule,
        seed: int,
    ) -> Tensor:
        task, retrains = replace(knowledge.task, graph=knowledge.graph.undirected), knowledge.mode == "poisoning"
        objective = Objective(
            imitation, task, knowledge.goal, retrains=retrains, sharpness=self.sharpness, steps=self.inner_steps
        )
        return search(objective, Rules(task.graph, constraints), budget, schedule, seed)


def _directed(pairs: Tensor, graph: Graph, constraints: Constraints) -> Tensor:
    """Flips found without direction, each turned the first way in which the constraints allow it."""
    rules, turned = Rules(graph, constraints), pairs.flip(1)
    as_it_is = rules.permits(pairs) & (graph.has_edges(pairs) | ~graph.has_edges(turned))
    return rules.accept(torch.where(as_it_is[:, None], pairs, turned), len(pairs))
