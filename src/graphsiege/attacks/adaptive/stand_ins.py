"""Linear models that spread the features over the graph about as a defender does."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import torch
from pydantic import InstanceOf, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from graphsiege.attacks.adaptive.adjacency import Adjacency
from graphsiege.defenses.views import ViewSettings
from graphsiege.graph.graph import Graph
from graphsiege.numerics.normalize import inverse_sqrt
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.settings import Settings, Share

View = Callable[[Tensor], Tensor]


class StandIn(Settings):
    """A subclass gives `scores`. The attack trains the weights, and differentiates through that training."""

    weight_matrices: ClassVar[int] = 1

    caution: PositiveFloat = 1.0
    """The factor on the penalty of its weights. The more a node's own features count, the lower it should be."""

    @abstractmethod
    def scores(self, adjacency: Adjacency, /, *projected: Tensor) -> Tensor:
        """[nodes, classes], from the features times each weight matrix, which have that shape too. Linear in those."""


class Hops(StandIn):
    """A GCN without its activations."""

    hops: PositiveInt = 2

    def scores(self, adjacency: Adjacency, /, *projected: Tensor) -> Tensor:
        (state,) = projected
        for _ in range(self.hops):
            state = adjacency.gcn(state)
        return state


class Means(StandIn):
    """Two means over each node and its neighbours, which is what attention starts from."""

    def scores(self, adjacency: Adjacency, /, *projected: Tensor) -> Tensor:
        (state,) = projected
        for _ in range(2):
            state = (adjacency @ state + state) / (adjacency.degree + 1)
        return state


class Sums(StandIn):
    """A GIN without its activations."""

    def scores(self, adjacency: Adjacency, /, *projected: Tensor) -> Tensor:
        (state,) = projected
        for _ in range(2):
            state = adjacency @ state + state
        return state


class Diffusion(StandIn):
    """Personalised PageRank: after each hop, a node's own features come back with the weight `restart`."""

    hops: PositiveInt = 4
    restart: Share = 0.15

    def scores(self, adjacency: Adjacency, /, *projected: Tensor) -> Tensor:
        (own,) = projected
        state = own
        for _ in range(self.hops):
            state = torch.lerp(adjacency.gcn(state), own, self.restart)
        return state


class SeparateHops(StandIn):
    """GraphSAGE without its activations: a node, its neighbours' mean and the mean of those have their own weights."""

    weight_matrices: ClassVar[int] = 3

    caution: PositiveFloat = 0.35

    def scores(self, adjacency: Adjacency, /, *projected: Tensor) -> Tensor:
        own, near, far = projected
        # Two layers have two paths to the neighbours, and one each to the node itself and to those further off.
        return own + adjacency.mean(2 * near + adjacency.mean(far))


class GnatViews(StandIn):
    """Two hops on each of GNAT's views. The topology view counts the walks between two nodes, which is smooth."""

    reach: NonNegativeInt = 2
    loops: NonNegativeInt = 10
    similar: InstanceOf[SparseMatrix] | None = None
    merge: bool = False
    caution: PositiveFloat = 0.5

    @classmethod
    def of(cls, settings: ViewSettings, graph: Graph) -> GnatViews:
        letters = settings.views or "tfe"
        has_feature_view = "f" in letters and settings.k_f and not graph.has_identity_features
        return cls(
            reach=settings.k_t if "t" in letters else 0,
            loops=settings.k_e if "e" in letters else 0,
            similar=settings.feature_view(graph.x).adjacency if has_feature_view else None,
            merge=settings.merge,
        )

    def scores(self, adjacency: Adjacency, /, *projected: Tensor) -> Tensor:
        (own,) = projected
        views: list[View] = []
        if self.reach:
            views.append(lambda signal: self._walks(adjacency, signal))
        if self.similar:
            views.append(self.similar.__matmul__)
        if self.loops or not self.reach:
            views.append(lambda signal: adjacency @ signal + self.loops * signal)
        if self.merge:
            return _two_hops(lambda signal: torch.stack([view(signal) for view in views]).sum(0), own)
        return torch.stack([_two_hops(view, own) for view in views]).mean(0)

    def _walks(self, adjacency: Adjacency, signal: Tensor) -> Tensor:
        """The sum over the walks of at most `reach` steps that never turn straight back."""
        shorter, walks = signal, adjacency @ signal
        total, ways_back = walks, adjacency.degree
        for _ in range(self.reach - 1):
            shorter, walks = walks, adjacency @ walks - ways_back * shorter
            total, ways_back = total + walks, adjacency.degree - 1
        return total


def _two_hops(view: View, state: Tensor) -> Tensor:
    scale = inverse_sqrt(view(torch.ones_like(state[:, :1])) + 1)
    for _ in range(2):
        scaled = state * scale
        state = (view(scaled) + scaled) * scale
    return state
