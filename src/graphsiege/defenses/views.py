"""GNAT's three augmented graphs (Li et al., Sec. IV-B)."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeInt

from graphsiege.errors import NotApplicable
from graphsiege.graph.graph import Graph, simple_adjacency
from graphsiege.graph.memory import require_memory
from graphsiege.graph.similarity import nearest_neighbours
from graphsiege.graph.sparse import SparseMatrix
from graphsiege.settings import Settings

# An entry of a view, with its normalised and transposed copies and the sorting that makes them.
BYTES_PER_ENTRY = 120


@dataclass(frozen=True)
class View:
    """A symmetric 0/1 adjacency, and how many extra self-loops each node gets."""

    adjacency: SparseMatrix
    loops: int = 0


def within_hops(graph: Graph, hops: int) -> SparseMatrix:
    """Joins each node to every other that it reaches in at most `hops` steps."""
    step = graph.normalized.to_scipy().astype(bool)
    reach = step
    for _ in range(hops - 1):
        entries = (reach @ (graph.degree.cpu().numpy() + 1)).clip(max=graph.num_nodes).sum()
        require_memory(entries * BYTES_PER_ENTRY, graph.device, "GNAT's topology view", "lower defender.k_t")
        reach = reach @ step
    matrix = SparseMatrix.from_scipy(reach, graph.device)
    return matrix.filtered(matrix.row != matrix.col)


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

    def build_views(self, graph: Graph) -> list[View]:
        letters = self.views or ("te" if graph.has_identity_features else "tfe")
        views = []
        if "t" in letters and self.k_t:
            views.append(View(within_hops(graph, self.k_t)))
        if "f" in letters and self.k_f:
            if graph.has_identity_features:
                raise NotApplicable("no two nodes share a feature, so there is no feature view")
            views.append(View(union([nearest_neighbours(graph.x, self.k_f)])))
        if "e" in letters and self.k_e:
            views.append(View(graph.adjacency, self.k_e))
        if not views:
            raise NotApplicable(f"GNAT has no view left: k is 0 for each of the views '{letters}'")
        if self.merge:
            return [View(union([view.adjacency for view in views]), sum(view.loops for view in views))]
        return views
