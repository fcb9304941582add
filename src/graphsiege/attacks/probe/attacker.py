"""The probe attack."""

from functools import partial

from torch import Tensor

from graphsiege.attacks.direct import DirectAttacker
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.probe.search import ProbeSearch, rounds_for
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips

# Where only this share of the rounds is affordable, the search starts on an imitation of the victim.
SLOW_SHARE = 0.125


class Probe(DirectAttacker):
    """Needs only the victim's scores. It tries hundreds of flips in each query, and learns which to try next."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="targets" if self.oracle else "none", victim="scores")

    def attack(
        self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int, start: Tensor | None = None
    ) -> Flips:
        """`start` holds flips [k, 2] to improve on."""
        graph, share = knowledge.graph, knowledge.oracle.affordable_share
        search = ProbeSearch(knowledge.oracle.log_probabilities, graph, knowledge.goal, constraints, seed)
        rounds = partial(rounds_for, Rules(graph, constraints), budget)
        if start is None and share <= SLOW_SHARE:
            rehearsal = ProbeSearch(search.imitation(), graph, search.goal, constraints, seed)
            start = rehearsal.best(budget, rounds(self.effort / 6)).edges
        if start is not None:
            search.start_from(start)
        return search.best(budget, rounds(self.effort * share))
