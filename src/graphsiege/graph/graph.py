"""The one form in which every method sees a graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from graphsiege.errors import InputError
from graphsiege.numerics.fingerprint import fingerprint
from graphsiege.numerics.normalize import normalized
from graphsiege.numerics.sparse import Pattern, Propagation, SparseMatrix


def pair_keys(pairs: Tensor, num_nodes: int) -> Tensor:
    """One integer for each unordered pair in [k, 2]."""
    first, second = pairs.unbind(1)
    return first.minimum(second) * num_nodes + first.maximum(second)


def key_pairs(keys: Tensor, width: int) -> Tensor:
    return torch.stack([keys // width, keys % width], 1)


def simple_adjacency(pairs: Tensor, num_nodes: int) -> SparseMatrix:
    """The symmetric 0/1 matrix of node pairs [k, 2]. Direction, repeats and self-loops are dropped."""
    source, target = pairs[pairs[:, 0] != pairs[:, 1]].long().T
    keys = torch.unique(torch.cat([source * num_nodes + target, target * num_nodes + source]))
    pattern = Pattern.from_sorted(keys // num_nodes, keys % num_nodes, (num_nodes, num_nodes))
    return SparseMatrix(pattern, torch.ones(len(keys), device=pairs.device))


@dataclass(frozen=True, eq=False)
class Graph:
    """An immutable, undirected, simple graph with node features and no labels. Make one with `build`."""

    adjacency: SparseMatrix
    x: SparseMatrix

    @classmethod
    def build(cls, pairs: Tensor, num_nodes: int, x: SparseMatrix | None = None) -> Graph:
        """Validate and canonicalise node pairs [k, 2]. Without features, each node gets its own."""
        outside = (pairs < 0) | (pairs >= num_nodes)
        if outside.any():
            raise InputError(f"an edge names node {int(pairs[outside][0])}, but there are {num_nodes} nodes")
        if x is None:
            x = SparseMatrix.identity(num_nodes, pairs.device)
        if x.shape[0] != num_nodes:
            raise InputError(f"there are {num_nodes} nodes but {x.shape[0]} rows of features")
        if len(bad := (~x.values.isfinite()).nonzero()):
            row, column, value = (part[bad[0]].item() for part in (x.row, x.col, x.values))
            raise InputError(f"the feature in row {row}, column {column} is {value}; features must be finite")
        adjacency = simple_adjacency(pairs, num_nodes)
        return cls(adjacency.with_values(adjacency.values.to(x.values.dtype)), x)

    @property
    def num_nodes(self) -> int:
        return self.x.shape[0]

    @property
    def num_features(self) -> int:
        return self.x.shape[1]

    @property
    def num_edges(self) -> int:
        """Undirected edges, each counted once."""
        return len(self.adjacency.values) // 2

    @property
    def device(self) -> torch.device:
        return self.x.device

    @property
    def degree(self) -> Tensor:
        return self.adjacency.pattern.counts

    @cached_property
    def edge_index(self) -> Tensor:
        """[2, 2 * edges], with both directions, as PyG expects."""
        return torch.stack([self.adjacency.row, self.adjacency.col])

    @cached_property
    def edges(self) -> Tensor:
        """[edges, 2], the smaller node first, sorted."""
        return self.edge_index.T[self.adjacency.row < self.adjacency.col]

    @cached_property
    def normalized(self) -> SparseMatrix:
        """Â = D^(-1/2) (A + I) D^(-1/2)."""
        return normalized(self.adjacency)

    @property
    def propagation(self) -> Propagation:
        """What a GCN multiplies by: Â, unless a cleaner has put something else in its place."""
        return self.normalized

    @cached_property
    def binary_columns(self) -> Tensor:
        """Mask of the feature columns that hold only 0 and 1."""
        return torch.bincount(self.x.col[self.x.values != 1], minlength=self.num_features) == 0

    @cached_property
    def has_identity_features(self) -> bool:
        """Whether no two nodes share a feature, so that features say nothing about similarity."""
        return len(self.x.col.unique()) == len(self.x.col)

    @cached_property
    def fingerprint(self) -> str:
        width = torch.tensor(self.num_features, device="cpu")
        return fingerprint(self.edges, self.x.pattern.crow, self.x.col, self.x.values, width)

    def has_edges(self, pairs: Tensor) -> Tensor:
        return self.adjacency.has(pairs[:, 0], pairs[:, 1])

    def with_edges(self, pairs: Tensor) -> Graph:
        """The same nodes and features, joined by other edges."""
        return Graph.build(pairs, self.num_nodes, self.x)

    def uncached(self) -> Graph:
        """The same graph, without what has been derived from it."""
        return Graph(self.adjacency.uncached(), self.x.uncached())

    def to(self, device: torch.device | str) -> Graph:
        x = self.x.to(device)
        return self if x is self.x else replace(self, adjacency=self.adjacency.to(device), x=x)
