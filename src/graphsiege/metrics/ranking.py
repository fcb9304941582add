"""Metrics of how well a class's scores rank its nodes above the others."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from graphsiege.metrics.auto import is_imbalanced
from graphsiege.metrics.metric import Metric, OneClassMetric


class RankingMetric(OneClassMetric):
    """With several classes, none of them rare or hidden, it is the mean over each class against the rest."""

    uses_threshold: ClassVar[bool] = False

    @abstractmethod
    def of_class(self, scores: np.ndarray, members: np.ndarray) -> float:
        """From one class's scores [nodes] and the mask of its nodes."""

    def resolved(self, class_sizes: list[int], hidden: int | None = None) -> Metric:
        one_class_matters = hidden is not None or len(class_sizes) == 2 or is_imbalanced(class_sizes)
        return super().resolved(class_sizes, hidden) if one_class_matters else self

    def of_run(self, scores: np.ndarray, labels: np.ndarray) -> float:
        present = np.unique(labels).tolist()
        classes = present if self.positive is None else [self.positive]
        if len(present) < 2 or classes[0] not in present:
            return float("nan")
        return float(np.mean([self.of_class(scores[:, number], labels == number) for number in classes]))
