"""Classes from spreading the features' evidence along the edges that can be trusted. No gradient descent is in it.

Poisoning works by making a network learn from the training nodes' false neighbours. Here the labels first meet the
training nodes' own features, and after that every node's belief counts as much as a label.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.graph.reduction import principal_components, spectral_embedding, tf_idf
from graphsiege.numerics.normalize import with_loops
from graphsiege.numerics.sparse import SparseMatrix

COMPONENTS = 512
EIGENVECTORS_PER_CLASS = 8
RIDGE = 3.0
HOPS = 10
SHARPNESS = 6.0
BALANCING_STEPS = 10
# What is left of an edge's weight if its ends are the least alike, or are believed to differ in class.
TRUST_FLOOR = 0.3

Step = Callable[[Tensor], Tensor]
# Edge flips leave the features the same object, so they are described once for as long as they live.
_by_features: WeakKeyDictionary[SparseMatrix, Descriptions] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Descriptions:
    """A short vector for each node: from its features, or without any from its place in the graph."""

    points: Tensor

    @classmethod
    def of(cls, graph: Graph, classes: int) -> Descriptions:
        if graph.has_identity_features:
            return cls(spectral_embedding(graph, EIGENVECTORS_PER_CLASS * classes))
        if graph.x.values.requires_grad:
            return cls(principal_components(tf_idf(graph.x), COMPONENTS))
        if graph.x not in _by_features:
            # What is first asked for during validation must serve for training too.
            with torch.inference_mode(False):
                _by_features[graph.x] = cls(principal_components(tf_idf(graph.x), COMPONENTS))
        return _by_features[graph.x]

    @cached_property
    def _hat(self) -> tuple[Tensor, Tensor]:
        """B, for which B Bᵀ takes targets to a ridge regression's fit, and the diagonal of that."""
        gram = (self.points.T @ self.points).double()
        gram.diagonal().add_(RIDGE)
        basis = self.points @ torch.linalg.cholesky(gram).inverse().T.to(self.points)
        return basis, basis.square().sum(1, keepdim=True)

    def evidence(self, beliefs: Tensor) -> Tensor:
        """Each node's class scores by a regression on all the other nodes, so that no belief confirms itself."""
        (basis, leverage), targets = self._hat, beliefs - beliefs.mean(0)
        fitted = (targets.T @ basis @ basis.T).T
        return _unit_on_average((fitted - leverage * targets) / (1 - leverage))


class Trust:
    """An edge weighs more if its ends are described alike, and if they are believed to share a class."""

    def __init__(self, graph: Graph, descriptions: Descriptions) -> None:
        self.looped, self.unit = with_loops(graph.adjacency), normalize(descriptions.points)
        self.is_loop = self.looped.row == self.looped.col
        cosines = self.looped.pattern.sample(self.unit, self.unit)
        self.scale_of_cosines = cosines[~self.is_loop].sort().values
        self.likeness = self.by_likeness(cosines)

    def by_likeness(self, cosines: Tensor) -> Tensor:
        """Goes by the rank among the graph's edges, so it suits any kind of feature."""
        rank = torch.searchsorted(self.scale_of_cosines, cosines) / max(1, len(self.scale_of_cosines))
        return (rank.to(cosines) + TRUST_FLOOR) / (1 + TRUST_FLOOR)

    def weighted(self, beliefs: Tensor) -> SparseMatrix:
        """A + I with these weights on the edges."""
        weights = self.likeness * (self.looped.pattern.sample(beliefs, beliefs) + TRUST_FLOOR)
        return self.looped.with_values(weights.masked_fill_(self.is_loop, 1))

    def step(self, beliefs: Tensor) -> Step:
        """One hop on the weighted graph, normalised as for a GCN."""
        weighted = self.weighted(beliefs)
        scale = weighted.row_sums().rsqrt()
        return weighted.scaled(scale, scale).__matmul__


def diffused_beliefs(
    task: Task, descriptions: Descriptions, step_for: Callable[[Tensor], Step], restart: float, rounds: int
) -> Tensor:
    """[nodes, classes]. Each round fits the descriptions to the beliefs, and spreads that by personalised PageRank."""
    labels = one_hot(task.train_labels, task.num_classes).to(descriptions.points)
    shares = labels.mean(0)
    beliefs = shares.expand(task.graph.num_nodes, -1).index_copy(0, task.train, labels)
    for _ in range(rounds):
        step = step_for(beliefs)
        scores = evidence = descriptions.evidence(beliefs).index_add(0, task.train, labels - shares)
        for _ in range(HOPS):
            scores = torch.lerp(step(scores), evidence, restart)
        beliefs = (SHARPNESS * _unit_on_average(scores - scores.mean(1, keepdim=True))).softmax(1)
        # Classes keep their shares of the training labels, or the largest would grow with every round.
        for _ in range(BALANCING_STEPS):
            beliefs = beliefs * (shares / beliefs.mean(0).clamp(min=1e-12))
            beliefs = beliefs / beliefs.sum(1, keepdim=True).clamp(min=1e-12)
        beliefs = beliefs.index_copy(0, task.train, labels)
    return beliefs


def _unit_on_average(rows: Tensor) -> Tensor:
    return rows / rows.norm(dim=1).mean().clamp(min=1e-12)
