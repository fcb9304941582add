"""Metrics that need only each class's hits and misses, which torchmetrics counts for all runs in one call."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchmetrics.functional.classification import multiclass_stat_scores

from graphsiege.metrics.metric import Metric


class Counts(NamedTuple):
    """Each is [runs, classes]."""

    hits: Tensor
    false_alarms: Tensor
    misses: Tensor

    @property
    def recalls(self) -> Tensor:
        """NaN for a class that no node has."""
        return self.hits / (self.hits + self.misses)


def count_outcomes(scores: Tensor, labels: Tensor) -> Counts:
    """From probabilities [nodes, runs, classes]."""
    predictions = scores.argmax(2).T
    table = multiclass_stat_scores(
        predictions,
        labels.expand_as(predictions),
        scores.shape[2],
        average=None,
        multidim_average="samplewise",
        validate_args=False,
    )
    hits, false_alarms, _, misses, _ = table.cpu().double().unbind(2)
    return Counts(hits, false_alarms, misses)


class CountedMetric(Metric):
    @abstractmethod
    def of_counts(self, counts: Counts) -> Tensor:
        """One value for each run."""

    def __call__(self, scores: Tensor, labels: Tensor) -> Tensor:
        return self.of_counts(count_outcomes(scores, labels))

    def of_run(self, scores: np.ndarray, labels: np.ndarray) -> float:
        return self(torch.from_numpy(scores)[:, None], torch.from_numpy(labels)).item()
