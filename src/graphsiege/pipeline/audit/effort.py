"""How hard an audit searches. Times are estimated from sizes alone, so a graph gets one audit on every machine."""

from dataclasses import dataclass

from graphsiege.graph.dataset import Dataset
from graphsiege.pipeline.job import Job


@dataclass(frozen=True)
class Effort:
    dataset: Dataset
    job: Job
    seconds: float

    def of(self, threat: str) -> float:
        return 0.25

    def refinements(self, threat: str) -> int:
        return 3
