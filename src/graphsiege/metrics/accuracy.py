"""Accuracy."""

from typing import ClassVar

import numpy as np
from torch import Tensor

from graphsiege.metrics.metric import Metric


class Accuracy(Metric):
    """The share of the nodes that are classified rightly."""

    name: ClassVar[str] = "accuracy"
    sees_rare_classes: ClassVar[bool] = False

    def of_run(self, scores: np.ndarray, labels: np.ndarray) -> float:
        return float((scores.argmax(1) == labels).mean())

    def __call__(self, scores: Tensor, labels: Tensor) -> Tensor:
        # All runs at once, since this is called after every epoch.
        return (scores.argmax(2) == labels[:, None]).double().mean(0).cpu()
