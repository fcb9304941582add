"""The probe attack."""

from torch import Tensor

from graphsiege.attacks.direct import DirectAttacker
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.probe.search import ProbeSearch, rounds_for
from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips


class Probe(DirectAttacker):
    """Needs only the victim's scores. It tries hundreds of flips in each query, and learns which to try next."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="targets" if self.oracle else "none", victim="scores")

    def attack(
        self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int, start: Tensor | None = None
    ) -> Flips:
        """`start` holds flips [k, 2] to improve on."""
        oracle = knowledge.oracle
        search = ProbeSearch(oracle.log_probabilities, knowledge.graph, knowledge.goal, constraints, seed)
        if start is not None:
            search.start_from(start)
        return search.best(budget, rounds_for(search.rules, budget, self.effort * oracle.affordable_share))
