"""GNAT's three augmented graphs (Li et al., Sec. IV-B)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal
from weakref import WeakKeyDictionary

import torch
from pydantic import Field, NonNegativeInt, PositiveInt

from graphsiege.errors import NotApplicable
from graphsiege.graph.approximate import approximate_neighbours
from graphsiege.graph.graph import Graph, simple_adjacency
from graphsiege.graph.reach import normalized_within_hops, reached_share, sampled_reach, within_hops
from graphsiege.graph.similarity import nearest_neighbours
from graphsiege.numerics.normalize import normalized
from graphsiege.numerics.sparse import DENSE_SHARE, Propagation, SparseMatrix
from graphsiege.settings import Settings

VIEW_SETTINGS = {"t": ("k_t", "max_reach"), "f": ("k_f", "neighbour_search"), "e": ("k_e",)}


@dataclass(frozen=True)
class View:
    """A symmetric 0/1 adjacency, and how many extra self-loops each node gets."""

    adjacency: SparseMatrix
    loops: int = 0

    def propagation(self) -> Propagation:
        return normalized(self.adjacency, 1 + self.loops)


class ExactReach(View):
    """All pairs within some hops. Around hubs that is most pairs, and they are then not listed unless asked for."""

    graph: Graph
    hops: int

    def __init__(self, graph: Graph, hops: int) -> None:
        vars(self).update(graph=graph, hops=hops)

    @cached_property
    def adjacency(self) -> SparseMatrix:
        return within_hops(self.graph, self.hops)

    def propagation(self) -> Propagation:
        if reached_share(self.graph, self.hops) > DENSE_SHARE:
            return normalized_within_hops(self.graph, self.hops)
        return super().propagation()


# Edge flips leave the features the same object, so their view is found once for as long as they live.
_feature_views: WeakKeyDictionary[SparseMatrix, dict[tuple, View]] = WeakKeyDictionary()


def union(matrices: list[SparseMatrix]) -> SparseMatrix:
    """Joins two nodes if any matrix does, in either direction."""
    pairs = torch.cat([torch.stack([matrix.row, matrix.col], 1) for matrix in matrices])
    return simple_adjacency(pairs, matrices[0].shape[0])


class ViewSettings(Settings):
    """Which views to build. A k of 0 switches its view off."""

    views: Annotated[str, Field(pattern="^[tfe]{1,3}$")] | None = None
    """Letters out of t (topology), f (feature) and e (ego). None takes every view that the graph allows."""
    merge: bool = False
    """One graph with the edges of all views, in place of one prediction per view."""
    k_t: NonNegativeInt = 2
    k_f: NonNegativeInt = 15
    k_e: NonNegativeInt = 10
    max_reach: PositiveInt | None = None
    """Bounds the topology view to this many random walks from each node. None: every node within k_t hops."""
    neighbour_search: Literal["exact", "approximate"] = "exact"

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        for letter, names in VIEW_SETTINGS.items():
            if self.views and letter not in self.views:
                idle |= dict.fromkeys(names, f"views={self.views} has no {letter}")
        return idle

    def topology_view(self, graph: Graph) -> View:
        return View(sampled_reach(graph, self.k_t, self.max_reach)) if self.max_reach else ExactReach(graph, self.k_t)

    def feature_view(self, x: SparseMatrix) -> View:
        known = _feature_views.setdefault(x, {})
        if (key := (self.k_f, self.neighbour_search)) not in known:
            search = nearest_neighbours if self.neighbour_search == "exact" else approximate_neighbours
            known[key] = View(union([search(x, self.k_f)]))
        return known[key]

    def lettered_views(self, graph: Graph) -> dict[str, View]:
        letters = self.views or ("te" if graph.has_identity_features else "tfe")
        views = {}
        if "t" in letters and self.k_t:
            views["t"] = self.topology_view(graph)
        if "f" in letters and self.k_f:
            if graph.has_identity_features:
                raise NotApplicable("no two nodes share a feature, so there is no feature view")
            views["f"] = self.feature_view(graph.x)
        if "e" in letters and self.k_e:
            views["e"] = View(graph.adjacency, self.k_e)
        if not views:
            raise NotApplicable(f"GNAT has no view left: k is 0 for each of the views '{letters}'")
        return views

    def build_views(self, graph: Graph) -> list[View]:
        views = list(self.lettered_views(graph).values())
        if self.merge:
            return [View(union([view.adjacency for view in views]), sum(view.loops for view in views))]
        return views
