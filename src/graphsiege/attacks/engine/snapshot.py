"""The graph in the middle of a search."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.numerics.normalize import with_loops
from graphsiege.numerics.sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A + I and X, in a form that is cheap to change by a few flips. Edges may have weights."""

    looped: SparseMatrix
    x: SparseMatrix
    x_t: SparseMatrix

    @classmethod
    def of(cls, graph: Graph) -> Snapshot:
        return cls(with_loops(graph.adjacency), graph.x, graph.x.T)

    @property
    def num_nodes(self) -> int:
        return self.looped.shape[0]

    @cached_property
    def degree(self) -> Tensor:
        """Row sums of A + I."""
        return self.looped.row_sums()

    @cached_property
    def scale(self) -> Tensor:
        """r = degree^(-1/2), as a column."""
        return self.degree.rsqrt()[:, None]

    @cached_property
    def walk(self) -> SparseMatrix:
        """D⁻¹(A + I), the mean over each node and its neighbours. r Â = walk r."""
        return self.looped.scaled(self.degree.reciprocal())

    @cached_property
    def normalized(self) -> SparseMatrix:
        """Â."""
        return self.looped.scaled(self.scale[:, 0], self.scale[:, 0]).known_symmetric()

    def propagate(self, signal: Tensor, hops: int = 1) -> Tensor:
        """Â^hops @ signal."""
        for _ in range(hops):
            signal = self.normalized @ signal
        return signal

    def one_hot(self, nodes: Tensor) -> Tensor:
        """The columns `nodes` of the identity."""
        return self.degree.new_zeros(self.num_nodes, len(nodes)).scatter_(0, nodes[None], 1)

    def influence(self, nodes: Tensor, hops: int) -> Tensor:
        """The columns `nodes` of Â^hops, dense."""
        return self.propagate(self.one_hot(nodes), hops)

    def embed(self, nodes: Tensor, hops: int) -> Tensor:
        """The rows `nodes` of Â^hops X, by way of N x nodes or N x features, whichever is smaller."""
        if len(nodes) > self.x.shape[1]:
            return self.normalized.rows(nodes) @ self.propagate(self.x.dense, hops - 1)
        return (self.x_t @ self.influence(nodes, hops)).T.contiguous()

    def after(self, flips: Flips) -> Snapshot:
        looped, x, x_t = self.looped, self.x, self.x_t
        if len(flips.edges):
            looped = looped.toggled(flips.edges.flatten(), flips.edges.flip(1).flatten())
        if len(flips.features):
            node, column = flips.features.T
            x, x_t = x.toggled(node, column), x_t.toggled(column, node)
        state = Snapshot(looped, x, x_t)
        # Flips add and remove edges of weight 1, so the cached property need not add up the rows.
        state.__dict__["degree"] = self.degree + (looped.pattern.counts - self.looped.pattern.counts)
        return state
