"""The one form in which every method sees a graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from graphsiege.errors import InputError
from graphsiege.graph.edge_list import EdgeList
from graphsiege.numerics.fingerprint import fingerprint
from graphsiege.numerics.normalize import normalized
from graphsiege.numerics.sparse import Pattern, Propagation, SparseMatrix


def pair_keys(pairs: Tensor, num_nodes: int) -> Tensor:
    """One integer for each unordered pair in [k, 2]."""
    first, second = pairs.unbind(1)
    return first.minimum(second) * num_nodes + first.maximum(second)


def key_pairs(keys: Tensor, width: int) -> Tensor:
    return torch.stack([keys // width, keys % width], 1)


def _entry_keys(pairs: Tensor, num_nodes: int, directed: bool) -> Tensor:
    """The ascending keys of the adjacency's entries for node pairs [k, 2]."""
    source, target = pairs[pairs[:, 0] != pairs[:, 1]].long().T
    forwards = source * num_nodes + target
    return torch.unique(forwards if directed else torch.cat([forwards, target * num_nodes + source]))


def simple_adjacency(pairs: Tensor, num_nodes: int, *, directed: bool = False) -> SparseMatrix:
    """The 0/1 matrix of node pairs [k, 2], without repeats and self-loops. It is symmetric unless `directed`."""
    keys = _entry_keys(pairs, num_nodes, directed)
    pattern = Pattern.from_sorted(keys // num_nodes, keys % num_nodes, (num_nodes, num_nodes))
    return SparseMatrix(pattern, torch.ones(len(keys), device=keys.device))


def check_graph(pairs: Tensor, num_nodes: int, x: SparseMatrix | None) -> None:
    outside = (pairs < 0) | (pairs >= num_nodes)
    if outside.any():
        raise InputError(f"an edge names node {int(pairs[outside][0])}, but there are {num_nodes} nodes")
    if x is None:
        return
    if x.shape[0] != num_nodes:
        raise InputError(f"there are {num_nodes} nodes but {x.shape[0]} rows of features")
    if len(bad := (~x.values.isfinite()).nonzero()):
        row, column, value = (part[bad[0]].item() for part in (x.row, x.col, x.values))
        raise InputError(f"the feature in row {row}, column {column} is {value}; features must be finite")


@dataclass(frozen=True, eq=False)
class Graph:
    """An immutable, simple graph with node features and no labels. Make one with `build`."""

    adjacency: SparseMatrix
    x: SparseMatrix
    """In the user's units. A model that we train scales them for itself."""
    directed: bool = False
    """If so, a pair is (source, target), and the adjacency has a row for each source."""
    given: EdgeList | None = None
    """How the user listed the clean graph's edges, if a model of theirs may depend on that. See `edge_list`."""

    @classmethod
    def build(
        cls,
        pairs: Tensor,
        num_nodes: int,
        x: SparseMatrix | None = None,
        *,
        directed: bool = False,
        given: EdgeList | None = None,
    ) -> Graph:
        """Validate and canonicalise node pairs [k, 2]. Without features, each node gets its own."""
        check_graph(pairs, num_nodes, x)
        if x is None:
            x = SparseMatrix.identity(num_nodes, pairs.device)
        adjacency = simple_adjacency(pairs, num_nodes, directed=directed)
        return cls(adjacency.with_values(adjacency.values.to(x.values.dtype)), x, directed, given)

    @property
    def num_nodes(self) -> int:
        return self.x.shape[0]

    @property
    def num_features(self) -> int:
        return self.x.shape[1]

    @property
    def num_edges(self) -> int:
        """An undirected edge counts once."""
        return len(self.adjacency.values) // (1 if self.directed else 2)

    @property
    def device(self) -> torch.device:
        return self.x.device

    @property
    def degree(self) -> Tensor:
        """In a directed graph, of the edges that start at each node."""
        return self.adjacency.pattern.counts

    @cached_property
    def edge_index(self) -> Tensor:
        """Sources and targets as PyG expects them, with both directions of an undirected edge."""
        return torch.stack([self.adjacency.row, self.adjacency.col])

    @cached_property
    def edges(self) -> Tensor:
        """[edges, 2], sorted. An undirected edge has its smaller node first."""
        return self.edge_index.T if self.directed else self.edge_index.T[self.adjacency.row < self.adjacency.col]

    @cached_property
    def edge_list(self) -> EdgeList:
        """What a user's model gets: the edges as given, less the removed ones, and then the added ones.

        An undirected graph ends with the reverse of each edge that was given one way only.
        """
        if self.given is None:
            return EdgeList(self.edge_index)
        edges = self.given.matching(self.adjacency, directed=self.directed)
        return edges if self.directed or self.given.is_symmetric else edges.both_ways()

    @cached_property
    def undirected(self) -> Graph:
        """For the methods that know no direction."""
        return Graph.build(self.edges, self.num_nodes, self.x) if self.directed else self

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
        return len(self.x.col) <= self.num_features and len(self.x.col.unique()) == len(self.x.col)

    @cached_property
    def fingerprint(self) -> str:
        width = torch.tensor(self.num_features, device="cpu")
        edges = self.edge_index if self.directed else self.edges
        return fingerprint(edges, self.x.pattern.crow, self.x.col, self.x.values, width)

    def keys(self, pairs: Tensor) -> Tensor:
        """One integer for each of the pairs [k, 2], which is the same for two only if they are the same edge."""
        return pairs[:, 0] * self.num_nodes + pairs[:, 1] if self.directed else pair_keys(pairs, self.num_nodes)

    def has_edges(self, pairs: Tensor) -> Tensor:
        return self.adjacency.has(pairs[:, 0], pairs[:, 1])

    def with_edges(self, pairs: Tensor) -> Graph:
        """The same nodes and features, joined by other edges."""
        return Graph.build(pairs, self.num_nodes, self.x, directed=self.directed, given=self.given)

    def with_features(self, x: SparseMatrix) -> Graph:
        return self if x is self.x else replace(self, x=x)

    def with_nodes(self, rows: SparseMatrix) -> Graph:
        """With further nodes that have these features and no edges, numbered after the last."""
        size, features = self.num_nodes + rows.shape[0], self.x.stacked(rows.with_values(rows.values.to(self.x.values)))
        edges = Pattern.from_sorted(self.adjacency.row, self.adjacency.col, (size, size))
        return Graph(SparseMatrix(edges, self.adjacency.values), features, self.directed, self.given)

    def as_given(self) -> Graph:
        """Directed, if the user listed an edge in one direction only, since their own model sees it so."""
        if self.directed or self.given is None or self.given.is_symmetric:
            return self
        pairs = self.given.matching(self.adjacency, directed=False).index.T
        return Graph.build(pairs, self.num_nodes, self.x, directed=True, given=self.given)

    def toggled(self, pairs: Tensor) -> Graph:
        """Each of the pairs [k, 2] removed if it is an edge, else added."""
        named = _entry_keys(pairs, self.num_nodes, self.directed)
        adjacency = self.adjacency.toggled(named // self.num_nodes, named % self.num_nodes)
        ones = self.x.values.new_ones(len(adjacency.values))
        return Graph(adjacency.with_values(ones), self.x, self.directed, self.given)

    def subgraph(self, nodes: Tensor) -> Graph:
        """Only these nodes, numbered in their order, and the edges between them."""
        numbers = torch.full_like(self.degree, -1).index_copy_(0, nodes, torch.arange(len(nodes), device=self.device))
        pairs = EdgeList(self.edges.T).renumbered(numbers).index.T
        given = self.given and self.given.renumbered(numbers)
        return Graph.build(pairs, len(nodes), self.x.rows(nodes), directed=self.directed, given=given)

    def uncached(self) -> Graph:
        """The same graph, without what has been derived from it."""
        return Graph(self.adjacency.uncached(), self.x.uncached(), self.directed, self.given)

    def to(self, device: torch.device | str) -> Graph:
        x = self.x.to(device)
        if x is self.x:
            return self
        return Graph(self.adjacency.to(device), x, self.directed, self.given and self.given.to(device))
