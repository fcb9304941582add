"""Neighbours as voters. A vote is a probability, so no edge can say more than a fixed amount, whoever made it."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.defenses.self_training import TINY, SelfTraining, unit_on_average

# The votes for a node of average degree weigh this many times as much as average features.
TOTAL_WEIGHT = 1.25
# On a sparser graph than this, a vote does not weigh even more.
LEAST_DEGREE = 4.0
# How often the nodes vote before the regression learns from the outcome, and after that.
BALLOTS = (2, 3)
VOTE_SHARPNESS = 4.5
# Shrinks the scores of hubs, which would otherwise set the scale and leave all other nodes unsure.
HUB_DAMPING = 0.3


class Neighbours(Protocol):
    """An adjacency, or anything that sums a signal [nodes, width] over each node's neighbours."""

    def __matmul__(self, signal: Tensor, /) -> Tensor: ...


def voted_logits(features: SelfTraining, neighbours: Neighbours, trust: float) -> Tensor:
    """[nodes, classes], from each node's own evidence plus its neighbours' votes, which weigh `trust` times the usual.

    Votes are added up and not averaged. In an average, one new edge would outvote a node with few neighbours.
    """
    beliefs = features.guesses
    if not trust:
        return features.logits(features.regression.evidence(beliefs))
    degree = neighbours @ torch.ones_like(beliefs[:, :1])
    weight = trust * TOTAL_WEIGHT / degree.mean().clamp(min=LEAST_DEGREE)
    damping = 1 + HUB_DAMPING * weight * degree
    for ballots in BALLOTS:
        scores = evidence = _stretched(features.regression.evidence(beliefs))
        for _ in range(ballots):
            votes = features.with_labels(features.logits(scores, VOTE_SHARPNESS, steps=1).softmax(1))
            scores = (evidence + weight * (neighbours @ votes)) / damping
        logits = features.logits(scores)
        beliefs = features.with_labels(logits.softmax(1))
    return logits


def _stretched(evidence: Tensor) -> Tensor:
    """Clear features become harder to outvote, and vague ones easier."""
    return unit_on_average(evidence * (evidence.square().sum(1, keepdim=True) + TINY) ** 0.25)


def agreement(first: Tensor, second: Tensor, classes: int) -> float:
    """Cohen's kappa of two lists of classes: 1 if they are equal, and 0 if they agree as often as by chance."""
    if not len(first):
        return 0.0
    chance = one_hot(first, classes).float().mean(0) @ one_hot(second, classes).float().mean(0)
    return (((first == second).float().mean() - chance) / (1 - chance).clamp(min=TINY)).item()
