"""The random control."""

from typing import ClassVar, Literal

from graphsiege.attacks.attacker import Attacker, require_possible
from graphsiege.attacks.engine.sampling import draw_deletions, draw_pairs
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.numerics.randomness import generator


class RandomFlips(Attacker):
    """Uniformly chosen flips: the harm that any change of this size does."""

    follows_direction: ClassVar[bool] = True

    action: Literal["add", "remove", "flip"] = "add"

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(features=False)

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        rules = Rules(knowledge.graph, constraints.replace(add_only=True) if self.action == "add" else constraints)
        require_possible(budget, rules.possible_edge_flips())
        edges = (draw_deletions if self.action == "remove" else draw_pairs)(rules, budget, generator(seed))
        require_possible(budget, len(edges))
        return Flips(edges)
