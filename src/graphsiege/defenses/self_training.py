"""Guessing every node's class from its own features, by a regression that also learns from the unlabelled nodes."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphsiege.defenses.evidence import TINY, Evidence, unit_on_average
from graphsiege.graph.dataset import Task

SHARPNESS = 6.0
BALANCING_STEPS = 5
SHARE_STEPS = 50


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


class SelfTraining:
    """The evidence is drawn from the training labels, and then again and again from its own guesses."""

    def __init__(self, task: Task, rounds: int) -> None:
        self.evidence, self.train = Evidence.of(task.graph.x), task.train
        self.labels = one_hot(task.train_labels, task.num_classes).to(task.graph.x.values)
        labelled = torch.cat([task.train, task.val])
        classes = one_hot(torch.cat([task.train_labels, task.val_labels]), task.num_classes).to(self.labels)
        self.shares = classes.mean(0).clamp(min=TINY)
        """Of each class among all nodes, as far as can be told."""
        self.guesses = self.with_labels(self.labels.mean(0).expand(task.graph.num_nodes, -1))
        """Probabilities [nodes, classes]."""
        for _ in range(rounds):
            guesses = self.logits(self.evidence(self.guesses)).softmax(1)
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
