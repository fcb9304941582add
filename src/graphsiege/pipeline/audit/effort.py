"""How hard an audit searches. Times are estimated from sizes alone, so a graph gets one audit on every machine."""

from dataclasses import dataclass

from graphsiege.analysis.audit.threats import THREATS
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.gnat_plus import GnatPlus

# The rough time of one search with an effort of 1 against a GCN, on a graph of so many nodes and edges.
SECONDS = {"evasion": 7.0, "injection": 4.0, "shift": 4.0, "poisoning": 18.0, "label_flip": 18.0}
SIZE = 9000
# The attackers shorten their searches on larger graphs, so their time grows only as this power of the size.
GROWTH = 0.55
# The time of one adversarial training, and about how many the jobs of each mode need.
ADVERSARIAL_SECONDS = 2.5
TRAININGS = {"evasion": 3, "poisoning": 24}
# A search against gnat_plus takes this many times as long as one against a GCN.
GNAT_PLUS_SLOWNESS = 15
SEARCHES = 4
LEAST_EFFORT = 0.02
# This does most of the harm of a full search. It is enough for a first bound, and to compare two models.
QUICK_EFFORT = 0.25
# Every candidate poison costs a training, and more of them add little.
MOST_EFFORT = {"evasion": 1.0, "poisoning": 0.5}


@dataclass(frozen=True)
class Effort:
    size: int
    """The graph's nodes and edges."""
    seconds: float
    """For all searches of one threat."""

    def _full_seconds(self, threat: str) -> float:
        return SECONDS[threat] * (self.size / SIZE) ** GROWTH

    def of(self, threat: str) -> float:
        affordable = self.seconds / (SEARCHES * self._full_seconds(threat))
        return round(min(MOST_EFFORT[THREATS[threat].mode], max(LEAST_EFFORT, affordable)), 2)

    def quick(self, threat: str) -> float:
        return min(QUICK_EFFORT, self.of(threat))

    def thorough(self, threat: str) -> float:
        """One search that takes the time of all others."""
        return min(1.0, SEARCHES * self.of(threat))

    def refinements(self, threat: str) -> int:
        """A short search takes hardly less time than a longer one, so there are also fewer of them."""
        effort = self.of(threat)
        if effort == LEAST_EFFORT:
            return 1
        if effort < QUICK_EFFORT / 2:
            return 2
        return SEARCHES if THREATS[threat].mode == "evasion" else SEARCHES - 1

    def seconds_against(self, defense: Defender, threats: list[str]) -> float:
        """For one quick search of each threat. Searches shorten where a query costs much."""
        slowness = GNAT_PLUS_SLOWNESS if isinstance(defense, GnatPlus) else defense.query_cost**0.5
        seconds = slowness * sum(QUICK_EFFORT * self._full_seconds(threat) for threat in threats)
        if defense.adversarial:
            trainings = sum(TRAININGS[mode] for mode in {THREATS[threat].mode for threat in threats})
            seconds += trainings * ADVERSARIAL_SECONDS * self.size / SIZE
        return seconds
