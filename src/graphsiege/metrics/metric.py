"""The contract of a metric."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor

from graphsiege.settings import Settings


class Metric(Settings):
    """A name, a direction, and a function of scores and labels. A subclass gives `name` and `of_run`."""

    name: ClassVar[str]
    higher_is_better: ClassVar[bool] = True
    sees_rare_classes: ClassVar[bool] = True
    """If so, training on imbalanced data weighs the classes equally, and so does the attacker's loss."""
    uses_threshold: ClassVar[bool] = True
    """False if only the order of the scores matters, so that it cannot choose a threshold."""

    @abstractmethod
    def of_run(self, scores: np.ndarray, labels: np.ndarray) -> float:
        """From one run's class probabilities [nodes, classes]. The predicted class is the likeliest."""

    def __call__(self, scores: Tensor, labels: Tensor) -> Tensor:
        """One value for each run, on the CPU, from probabilities [nodes, runs, classes]."""
        runs, truth = scores.detach().cpu().numpy().swapaxes(0, 1), labels.cpu().numpy()
        return torch.tensor([self.of_run(run, truth) for run in runs], dtype=torch.float64, device="cpu")

    def merit(self, scores: Tensor, labels: Tensor) -> Tensor:
        """The same, with the sign that makes higher better."""
        values = self(scores, labels)
        return values if self.higher_is_better else -values

    def resolved(self, class_sizes: list[int], hidden: int | None = None) -> Metric:
        """The metric for data with these training and validation labels, where an attacker hides that class."""
        return self

    @property
    def guide(self) -> Metric:
        """What chooses epochs and settings. A metric that a useless model can max out names another."""
        return self


class OneClassMetric(Metric):
    """A metric that is about one class: the one that the attacker hides, else the rarest."""

    positive: NonNegativeInt | None = None
    """That class's number, which a job fills in."""

    def resolved(self, class_sizes: list[int], hidden: int | None = None) -> Metric:
        if self.positive is not None:
            return self
        return self.replace(positive=rarest_class(class_sizes) if hidden is None else hidden)


def rarest_class(class_sizes: list[int]) -> int:
    """Among the classes that occur, and the last of equals, since by custom class 1 is the positive one."""
    present = [number for number, size in enumerate(class_sizes) if size]
    return min(reversed(present), key=class_sizes.__getitem__)
