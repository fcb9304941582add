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

    def propagate(self, signal: Tensor, hops: int = 1) -> Tensor:
        """Â^hops @ signal."""
        signal = signal * self.scale
        for _ in range(hops):
            signal = self.walk @ signal
        return signal.div_(self.scale)

    def influence(self, nodes: Tensor, hops: int) -> Tensor:
        """The columns `nodes` of Â^hops, dense."""
        one_hot = self.degree.new_zeros(self.num_nodes, len(nodes)).scatter_(0, nodes[None], 1)
        return self.propagate(one_hot, hops)

    def embed(self, nodes: Tensor, hops: int) -> Tensor:
        """The rows `nodes` of Â^hops X, by way of N x nodes or N x features, whichever is smaller."""
        if len(nodes) > self.x.shape[1]:
            near = self.walk.rows(nodes).scaled(self.degree.sqrt().index_select(0, nodes), self.scale[:, 0])
            return near @ self.propagate(self.x.dense, hops - 1)
        return (self.x_t @ self.influence(nodes, hops)).T.contiguous()

    def after(self, flips: Flips) -> Snapshot:
        looped, x, x_t = self.looped, self.x, self.x_t
        if len(flips.edges):
            looped = looped.toggled(flips.edges.flatten(), flips.edges.flip(1).flatten())
        if len(flips.features):
            node, column = flips.features.T
            x, x_t = x.toggled(node, column), x_t.toggled(column, node)
        return Snapshot(looped, x, x_t)
