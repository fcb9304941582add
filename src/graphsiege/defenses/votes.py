"""Neighbours as voters. A vote is a probability, so no edge can say more than a fixed amount, whoever made it."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.defenses.evidence import TINY
from graphsiege.defenses.self_training import SelfTraining
from graphsiege.numerics.sparse import SparseMatrix

# For each stage, how often the nodes vote, and how much all votes for a node of median degree weigh beside average
# features. The first stage only teaches the regression, where no one edge matters much, so it may trust them more.
STAGES = ((2, 1.25), (3, 0.75))
# On a sparser graph than this, a vote does not weigh even more.
LEAST_DEGREE = 4.0
VOTE_SHARPNESS = 7.0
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
        return features.logits(features.evidence(beliefs))
    degree = neighbours @ torch.ones_like(beliefs[:, :1])
    usual_degree = degree.detach().median().clamp(min=LEAST_DEGREE)
    for ballots, total_weight in STAGES:
        weight = trust * total_weight / usual_degree
        damping = 1 + HUB_DAMPING * weight * degree
        scores = evidence = features.evidence(beliefs)
        for _ in range(ballots):
            votes = features.with_labels(features.logits(scores, VOTE_SHARPNESS, steps=1).softmax(1))
            scores = (evidence + weight * (neighbours @ votes)) / damping
        logits = features.logits(scores)
        beliefs = features.with_labels(logits.softmax(1))
    return logits


def agreement(first: Tensor, second: Tensor, classes: int) -> float:
    """Cohen's kappa of two lists of classes: 1 if they are equal, and 0 if they agree as often as by chance."""
    return _kappa(one_hot(first, classes).float().T @ one_hot(second, classes).float())


@torch.no_grad()
def agreement_across(adjacency: SparseMatrix, guesses: Tensor, classes: int) -> float:
    """The same for the classes at the two ends of the edges, each of which counts by its weight."""
    members = one_hot(guesses, classes).to(adjacency.values)
    return _kappa(members.T @ (adjacency @ members))


def _kappa(counts: Tensor) -> float:
    shares = counts / counts.sum().clamp(min=TINY)
    chance = shares.sum(0) @ shares.sum(1)
    return ((shares.trace() - chance) / (1 - chance).clamp(min=TINY)).item()
