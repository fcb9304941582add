"""No attack."""

from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.threat import Knowledge, ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips


class NoAttack(Attacker):
    """Leaves the graph clean at any rate."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(features=False, changes_edges=False)

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        return Flips()
