"""No attack."""

from typing import ClassVar

from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips


class NoAttack(Attacker):
    """Leaves the graph clean at any rate."""

    searches: ClassVar[bool] = False
    follows_direction: ClassVar[bool] = True

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(features=False, changes_edges=False)

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        return Flips()
