"""Macro-F1."""

from typing import ClassVar

from torch import Tensor

from graphsiege.metrics.counted import CountedMetric, Counts


class MacroF1(CountedMetric):
    """The mean F1 of the classes that occur or are predicted."""

    name: ClassVar[str] = "macro_f1"

    def of_counts(self, counts: Counts) -> Tensor:
        return (2 * counts.hits / (2 * counts.hits + counts.false_alarms + counts.misses)).nanmean(1)
