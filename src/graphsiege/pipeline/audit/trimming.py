"""Cutting an attack on a trained model down to its best edits, which takes a few queries and no new search."""

from bisect import bisect_left
from collections.abc import Callable

import torch
from torch import Tensor

from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import Goal
from graphsiege.graph.perturbations.contract import Perturbation
from graphsiege.graph.perturbations.new_nodes import NewNodes
from graphsiege.training.predictor import Predictor


def can_be_trimmed(perturbation: Perturbation) -> bool:
    return isinstance(perturbation, NewNodes) or (type(perturbation) is Flips and not len(perturbation.features))


def trimmed(
    attack: Perturbation, dataset: Dataset, predictor: Predictor, goal: Goal, is_enough: Callable[[Tensor], bool]
) -> Perturbation | None:
    """The fewest of the worthiest edges that were found to be enough, or None if all are needed.

    `is_enough` judges the probabilities [nodes, runs, classes] of the real nodes.
    """
    edges, size = attack.tensors()["edges"], dataset.graph.num_nodes

    def scores(kept: Tensor) -> Tensor:
        return predictor.log_probabilities(_with_edges(attack, kept, size).applied_to(dataset).graph)[:size].exp()

    gains = _gains(predictor.log_probabilities(dataset.graph).exp(), scores(edges), dataset.labels, goal)
    ranked = edges[_worth(edges, gains, dataset).argsort(descending=True, stable=True)]
    # More edits need not do more harm, but bisection ends at a count that it has seen to be enough, or at all of them.
    count = bisect_left(range(len(ranked)), True, lo=1, key=lambda count: is_enough(scores(ranked[:count])))
    return _with_edges(attack, ranked[:count], size) if count < len(ranked) else None


def _with_edges(attack: Perturbation, edges: Tensor, size: int) -> Perturbation:
    """New nodes that have no edge left are dropped, and the others numbered after the `size` real ones."""
    if not isinstance(attack, NewNodes):
        return Flips(edges)
    is_new = edges >= size
    linked = edges[is_new].unique()
    return NewNodes(
        attack.new_nodes[linked - size], torch.where(is_new, size + torch.searchsorted(linked, edges), edges)
    )


def _gains(before: Tensor, after: Tensor, labels: Tensor, goal: Goal) -> Tensor:
    """What the attacker won at each node."""
    truth = labels[goal.nodes, None]

    def held(probabilities: Tensor) -> Tensor:
        own = probabilities[goal.nodes]
        if goal.metric.uses_threshold:
            return (own.argmax(2) == truth).to(own).mean(1)
        return own.mean(1).gather(1, truth)[:, 0]

    weights = goal.guessing(labels).weights.to(before)
    return before.new_zeros(len(before)).index_copy_(0, goal.nodes, weights * (held(before) - held(after)))


def _worth(edges: Tensor, gains: Tensor, dataset: Dataset) -> Tensor:
    """A node's gain is shared among the edits at it, or if there are none, among those at its neighbours."""
    adjacency, size = dataset.graph.undirected.adjacency, len(gains)
    is_real = edges < size
    uses = torch.bincount(edges[is_real], minlength=size).to(gains)
    uses_nearby = (adjacency @ uses[:, None])[:, 0]
    passed_on = torch.where(uses == 0, gains / uses_nearby.clamp(min=1), 0)
    at_node = gains / uses.clamp(min=1) + (adjacency @ passed_on[:, None])[:, 0]
    return torch.where(is_real, at_node[edges.clamp(max=size - 1)], 0).sum(1)
