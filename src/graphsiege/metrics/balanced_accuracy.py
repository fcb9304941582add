"""Balanced accuracy."""

from typing import ClassVar

from torch import Tensor

from graphsiege.metrics.counted import CountedMetric, Counts


class BalancedAccuracy(CountedMetric):
    """The mean recall of the classes that occur. Always giving the same answer scores 1 / classes."""

    name: ClassVar[str] = "balanced_accuracy"

    def of_counts(self, counts: Counts) -> Tensor:
        return counts.recalls.nanmean(1)
