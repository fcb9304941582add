"""Recall."""

from typing import ClassVar

from torch import Tensor

from graphsiege.metrics.balanced_accuracy import BalancedAccuracy
from graphsiege.metrics.counted import CountedMetric, Counts
from graphsiege.metrics.metric import Metric, OneClassMetric


class Recall(OneClassMetric, CountedMetric):
    """The share of one class's nodes that are recognised."""

    name: ClassVar[str] = "recall"

    def of_counts(self, counts: Counts) -> Tensor:
        return counts.recalls[:, self.positive]

    @property
    def guide(self) -> Metric:
        # A model that flags every node has perfect recall.
        return BalancedAccuracy()
