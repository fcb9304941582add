"""Whom an attacker aims at, what it wants for them, and the losses that say so."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from graphsiege.errors import ContractError
from graphsiege.metrics.accuracy import Accuracy
from graphsiege.metrics.metric import Metric

LossName = Literal["ce", "cw", "tanh"]
LogitGradient = Callable[[Tensor], Tensor]


def margins(scores: Tensor, labels: Tensor) -> Tensor:
    """Each node's score for its label less its best other one, from [nodes, ..., classes] to [nodes, ...]."""
    labels = labels.view(-1, *[1] * (scores.dim() - 1)).expand(*scores.shape[:-1], 1)
    return scores.gather(-1, labels)[..., 0] - scores.scatter(-1, labels, -torch.inf).amax(-1)


@dataclass(frozen=True, eq=False)
class Goal:
    """The attacker wants `nodes` classified as anything but their `labels`.

    Methods take the logits or log-probabilities of all nodes, as [nodes, classes] or [nodes, runs, classes].
    """

    nodes: Tensor
    labels: Tensor | None = None
    """The class of each of `nodes`. None if the attacker may not know them, and must call `guessing`."""
    specific: bool = True
    """False if any node will do, so that a method may keep to the nodes that its paper names."""
    hidden: int | None = None
    """The class that all the nodes have, if the attacker wants to hide one."""
    balanced: bool = False
    """Each class counts equally, however few nodes it has."""
    metric: Metric = field(default_factory=Accuracy)

    def guessing(self, classes: Tensor) -> Goal:
        """With the attacker's own guesses [all nodes] as labels, unless it knows the true ones."""
        return self if self.labels is not None else replace(self, labels=classes[self.nodes])

    def preferring(self, nodes: Tensor) -> Goal:
        """Aimed at these nodes, if any will do."""
        return self if self.specific else replace(self, nodes=nodes, labels=None)

    def sparing(self, nodes: Tensor) -> Goal:
        """Aimed at all but these nodes, if any will do."""
        return self.preferring(self.nodes[~torch.isin(self.nodes, nodes)])

    def to(self, device: torch.device | str) -> Goal:
        return replace(
            self, nodes=self.nodes.to(device), labels=None if self.labels is None else self.labels.to(device)
        )

    @property
    def known_labels(self) -> Tensor:
        if self.labels is None:
            raise ContractError("the attacker was not given the labels of the nodes that it aims at; guess them first")
        return self.labels

    @cached_property
    def weights(self) -> Tensor:
        """How much each of `nodes` counts, in double precision. They sum to 1."""
        weights = torch.ones_like(self.nodes, dtype=torch.float64)
        if self.balanced and self.labels is not None:
            weights = weights / torch.bincount(self.labels)[self.labels]
        return weights / weights.sum()

    def weights_of_all(self, like: Tensor) -> Tensor:
        """`weights` spread over as many nodes as `like` has rows, with 0 for the others."""
        return like.new_zeros(len(like)).index_copy_(0, self.nodes, self.weights.to(like))

    def mean(self, values: Tensor) -> Tensor:
        """The weighted mean over the first axis, which has an entry for each of `nodes`."""
        return torch.tensordot(self.weights.to(values), values, 1) if self.balanced else values.mean(0)

    def margins(self, logits: Tensor) -> Tensor:
        """For each of `nodes`, its label's logit less the best other one. Below zero the attacker has won."""
        return margins(logits[self.nodes], self.known_labels)

    def loss(self, logits: Tensor, name: LossName = "tanh") -> Tensor:
        """What the attacker raises, for each run: cross-entropy, Carlini and Wagner's margin, or a bounded margin."""
        if name == "ce":
            own = logits[self.nodes].movedim(-1, 1)
            labels = self.known_labels.view(-1, *[1] * (own.dim() - 2)).expand_as(own[:, 0])
            return self.mean(cross_entropy(own, labels, reduction="none"))
        leads = self.margins(logits)
        return -self.mean(leads.relu() if name == "cw" else leads.tanh())

    def soft_errors(self, logits: Tensor, temperature: Tensor | float) -> Tensor:
        """For each of `nodes`, between 0 and 1. The lower the temperature, the closer it is to being wrong or not."""
        return torch.sigmoid(-self.margins(logits) / temperature)

    def merit(self, log_probabilities: Tensor) -> float:
        """What the victim has left, from [nodes, runs, classes]. The attacker wants it low.

        It is the job's metric on `nodes`, or the recall of a hidden class.
        """
        metric = self.metric if self.hidden is None else Accuracy()
        return metric.merit(log_probabilities[self.nodes].exp(), self.known_labels).mean().item()

    def confidence_gradient(self, likeness: Tensor, sharpness: float = 1.0) -> LogitGradient:
        """Of minus the mean of p_v · likeness[v], for one-hot or soft labels [all nodes, classes].

        Unlike cross-entropy it ignores the nodes already lost. p is the softmax of `sharpness` times the logits, and
        the sharper it is, the closer the loss is to the accuracy.
        """
        weights = likeness.new_zeros(len(likeness), 1)
        weights[self.nodes, 0] = (self.weights * sharpness).to(likeness)

        def gradient(logits: Tensor) -> Tensor:
            probabilities = (logits * sharpness).softmax(-1)
            return ((probabilities * likeness).sum(1, keepdim=True) - likeness).mul_(probabilities * weights)

        return gradient


def cross_entropy_gradient(labels: Tensor, node_weights: Tensor) -> LogitGradient:
    """Of Σ_v node_weights[v] · CE(logits[v], labels[v]), for one-hot labels and a goal's `weights_of_all`."""
    return lambda logits: (logits.softmax(-1) - labels).mul_(node_weights[:, None])
