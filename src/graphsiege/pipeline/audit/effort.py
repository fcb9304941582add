"""How hard an audit searches. Times are estimated from sizes alone, so a graph gets one audit on every machine."""

from dataclasses import dataclass

from graphsiege.defenses.defender import Defender
from graphsiege.graph.dataset import Dataset
from graphsiege.pipeline.job import Job


@dataclass(frozen=True)
class Effort:
    dataset: Dataset
    job: Job
    seconds: float

    def of(self, threat: str) -> float:
        return 0.25 if self.seconds > 1 else 0.02

    def refinements(self, threat: str) -> int:
        return 3 if self.seconds > 1 else 1

    def seconds_to_try(self, defense: Defender) -> float:
        return 0

    @property
    def seconds_for_a_defense(self) -> float:
        return self.seconds
