"""The metric that suits the data."""

from typing import ClassVar

import numpy as np

from graphsiege.metrics.accuracy import Accuracy
from graphsiege.metrics.balanced_accuracy import BalancedAccuracy
from graphsiege.metrics.metric import Metric

DOMINANT_SHARE = 2 / 3
# Among many classes some are always small, and none of them is "the" rare one.
FEW_CLASSES = 5
# As a part of the share that each class would have if all were equal.
RARE_SHARE = 1 / 4


def is_imbalanced(class_sizes: list[int]) -> bool:
    """Whether a model could miss a class that matters, and still have a good accuracy."""
    shares = [size / sum(class_sizes) for size in class_sizes if size]
    if len(shares) < 2:
        return False
    has_rare_class = len(shares) <= FEW_CLASSES and min(shares) < RARE_SHARE / len(shares)
    return max(shares) >= DOMINANT_SHARE or has_rare_class


class AutoMetric(Metric):
    """Accuracy, or on imbalanced data balanced accuracy."""

    name: ClassVar[str] = "auto"

    def resolved(self, class_sizes: list[int], hidden: int | None = None) -> Metric:
        return BalancedAccuracy() if is_imbalanced(class_sizes) else Accuracy()

    def of_run(self, scores: np.ndarray, labels: np.ndarray) -> float:
        return self.resolved(np.bincount(labels).tolist()).of_run(scores, labels)
