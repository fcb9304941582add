"""Guessing every node's class from its own features, by a regression that also learns from the unlabelled nodes."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphsiege.graph.dataset import Task
from graphsiege.graph.reduction import principal_components, tf_idf
from graphsiege.numerics.sparse import SparseMatrix

RIDGE = 3.0
EXACT_AXES = 128
# The axes are found only roughly, so a later one may be a little stronger than the last that was found.
HEADROOM = 1.2
SHARPNESS = 6.0
BALANCING_STEPS = 5
SHARE_STEPS = 50
TINY = 1e-12

_regressions: WeakKeyDictionary[SparseMatrix, Regression] = WeakKeyDictionary()


def unit_on_average(rows: Tensor) -> Tensor:
    return rows / rows.norm(dim=1).mean().clamp(min=TINY)


def class_shares(guesses: Tensor, labelled: Tensor, classes: Tensor) -> Tensor:
    """Those of the labelled nodes, whose `classes` are one-hot, unless the guesses show that they are no fair sample.

    Labels often come in equal numbers for each class. Then it finds the shares that explain the guesses for all nodes.
    """
    guesses = one_hot(guesses, classes.shape[1]).to(classes)
    among_labelled, overall = guesses[labelled].mean(0), guesses.mean(0).clamp(min=TINY)
    confusion = normalize(classes.T @ guesses[labelled], p=1)
    shares = plain = classes.mean(0)
    for _ in range(SHARE_STEPS):
        shares = shares * (confusion @ (overall / (shares @ confusion).clamp(min=TINY)))
    chi_square = len(labelled) * ((among_labelled - overall).square() / overall).sum()
    # Chance alone makes it about this large.
    expected = len(plain) - 1
    return torch.lerp(shares, plain, (expected / chi_square.clamp(min=expected)).square())


class Regression:
    """Ridge regression on TF-IDF rows. It is exact along the strongest axes, and shrinks all others by one factor."""

    def __init__(self, x: SparseMatrix) -> None:
        self.rows = rows = tf_idf(x)
        with torch.no_grad():
            axes = torch.linalg.qr(rows.T @ principal_components(rows, EXACT_AXES)).Q
        self.components = rows @ axes
        strengths = self.components.square().sum(0)
        self.common_gain = 1 / (HEADROOM * strengths.min() + RIDGE)
        self.own_gains = (1 / (strengths + RIDGE) - self.common_gain)[:, None]
        lengths = rows.with_values(rows.values.square()).row_sums()[:, None]
        self.leverage = self.components.square() @ self.own_gains + self.common_gain * lengths

    @classmethod
    def of(cls, x: SparseMatrix) -> Regression:
        """Edge flips leave the features the same object, so it is found once for as long as they live."""
        if x.values.requires_grad:
            return cls(x)
        if x not in _regressions:
            _regressions[x] = cls(x)
        return _regressions[x]

    def evidence(self, beliefs: Tensor) -> Tensor:
        """Each node's class scores by a regression on all the other nodes, so that no belief confirms itself."""
        targets, rows, components = beliefs - beliefs.mean(0), self.rows, self.components
        fitted = components @ (self.own_gains * (components.T @ targets))
        fitted = fitted + self.common_gain * (rows @ (rows.T @ targets))
        return unit_on_average((fitted - self.leverage * targets) / (1 - self.leverage))


class SelfTraining:
    """The regression is fitted to the training labels, and then again and again to its own guesses."""

    def __init__(self, task: Task, rounds: int) -> None:
        self.regression, self.train = Regression.of(task.graph.x), task.train
        self.labels = one_hot(task.train_labels, task.num_classes).to(task.graph.x.values)
        labelled = torch.cat([task.train, task.val])
        classes = one_hot(torch.cat([task.train_labels, task.val_labels]), task.num_classes).to(self.labels)
        self.shares = classes.mean(0).clamp(min=TINY)
        """Of each class among all nodes, as far as can be told."""
        self.guesses = self.with_labels(self.labels.mean(0).expand(task.graph.num_nodes, -1))
        """Probabilities [nodes, classes]."""
        for _ in range(rounds):
            guesses = self.logits(self.regression.evidence(self.guesses)).softmax(1)
            self.shares = class_shares(guesses.argmax(1), labelled, classes).clamp(min=TINY)
            self.guesses = self.with_labels(guesses)

    def with_labels(self, beliefs: Tensor) -> Tensor:
        return beliefs.index_copy(0, self.train, self.labels)

    def logits(self, scores: Tensor, sharpness: float = SHARPNESS, steps: int = BALANCING_STEPS) -> Tensor:
        """Shifted until the classes have about their known shares, or the largest would grow with every round."""
        logits = sharpness * unit_on_average(scores - scores.mean(1, keepdim=True))
        for _ in range(steps):
            logits = logits + (self.shares / logits.softmax(1).mean(0).clamp(min=TINY)).log()
        return logits
