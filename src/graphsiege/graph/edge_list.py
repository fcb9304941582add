"""Edges exactly as a user listed them, which is how the user's own model expects them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from graphsiege.numerics.fingerprint import fingerprint
from graphsiege.numerics.sparse import SparseMatrix, contains

# Above any number of nodes, so that the keys stay valid when nodes are added.
KEY_WIDTH = 2**31


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Sources and targets [2, edges] in their given order, with repeats and self-loops, and optional weights."""

    index: Tensor
    weights: Tensor | None = None

    @cached_property
    def _keys(self) -> Tensor:
        return (self.index[0] * KEY_WIDTH + self.index[1]).unique()

    def has(self, sources: Tensor, targets: Tensor) -> Tensor:
        return contains(self._keys, sources * KEY_WIDTH + targets)

    @cached_property
    def num_links(self) -> int:
        """Without repeats and self-loops, and with each direction counted."""
        sources, targets = self.index
        return len(self._keys) - len(sources[sources == targets].unique())

    @cached_property
    def is_symmetric(self) -> bool:
        return torch.equal(self._keys, (self.index[1] * KEY_WIDTH + self.index[0]).unique())

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.index) if self.weights is None else fingerprint(self.index, self.weights)

    @cached_property
    def typical_weight(self) -> Tensor | None:
        """What an edge weighs that an attacker adds."""
        return None if self.weights is None else self.weights.median()

    def matching(self, adjacency: SparseMatrix, *, directed: bool) -> EdgeList:
        """This list without the edges that `adjacency` lacks, followed by those that only it has."""
        sources, targets = self.index
        kept = adjacency.has(sources, targets) | (sources == targets)
        listed = self.has(adjacency.row, adjacency.col)
        if not directed:
            listed |= self.has(adjacency.col, adjacency.row)
        added = torch.stack([adjacency.row[~listed], adjacency.col[~listed]])
        index = torch.cat([self.index[:, kept], added], 1)
        if self.weights is None or self.typical_weight is None:
            return EdgeList(index)
        return EdgeList(index, torch.cat([self.weights[kept], self.typical_weight.expand(added.shape[1])]))

    def both_ways(self) -> EdgeList:
        """Followed by the reverse of each edge that is listed one way only, with the same weight."""
        one_way = ~self.has(self.index[1], self.index[0])
        index = torch.cat([self.index, self.index[:, one_way].flip(0)], 1)
        return EdgeList(index, None if self.weights is None else torch.cat([self.weights, self.weights[one_way]]))

    def renumbered(self, numbers: Tensor) -> EdgeList:
        """With each node's new number. Edges at a node numbered -1 are left out."""
        index = numbers[self.index]
        kept = (index >= 0).all(0)
        return EdgeList(index[:, kept], None if self.weights is None else self.weights[kept])

    def cloned(self) -> EdgeList:
        """For code that may write into it."""
        return EdgeList(self.index.clone(), None if self.weights is None else self.weights.clone())

    def to(self, device: torch.device | str) -> EdgeList:
        return EdgeList(self.index.to(device), None if self.weights is None else self.weights.to(device))
