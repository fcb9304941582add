"""What an attack changes."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction

import torch
from torch import Tensor

from graphsiege.graph.graph import Graph, key_pairs, pair_keys
from graphsiege.numerics.sparse import SparseMatrix, contains


def exact(number: float) -> Fraction:
    """The decimal that the user meant: 0.15000000000000002 is 3/20."""
    return Fraction(f"{number:.12f}")


def budget_for(rate: float, graph: Graph) -> int:
    return math.floor(exact(rate) * graph.num_edges)


def no_pairs() -> Tensor:
    return torch.empty(0, 2, dtype=torch.long, device="cpu")


def _in_just_one(first: Tensor, second: Tensor) -> Tensor:
    keys, counts = torch.unique(torch.cat([first, second]), return_counts=True)
    return keys[counts == 1]


@dataclass(frozen=True, eq=False)
class Flips:
    """Node pairs to toggle, [k, 2], and (node, column) entries to toggle, [m, 2], each in the order chosen.

    With `values`, [m], the feature entries are set to those numbers instead.
    """

    edges: Tensor = field(default_factory=no_pairs)
    features: Tensor = field(default_factory=no_pairs)
    values: Tensor | None = None

    @classmethod
    def between(cls, clean: Graph, attacked: Graph) -> Flips:
        """The difference of two graphs on the same nodes."""
        size = clean.num_nodes
        edges = key_pairs(_in_just_one(pair_keys(clean.edges, size), pair_keys(attacked.edges, size)), size)
        if attacked.x is clean.x:
            return cls(edges).to(clean.device)
        change = attacked.x + clean.x.with_values(-clean.x.values)
        return cls(edges, torch.stack([change.row, change.col], 1)[change.values != 0])

    def cost(self, feature_cost: float = 1.0) -> Fraction:
        return len(self.edges) + exact(feature_cost) * len(self.features)

    def to(self, device: torch.device | str) -> Flips:
        values = None if self.values is None else self.values.to(device)
        return Flips(self.edges.to(device), self.features.to(device), values)

    def apply(self, graph: Graph) -> Graph:
        """The changed graph. Flips from an attacker go through `attacks.check.checked_apply` instead."""
        flips, size = self.to(graph.device), graph.num_nodes
        keys = _in_just_one(pair_keys(graph.edges, size), pair_keys(flips.edges, size))
        x = flips._changed_features(graph.x) if len(flips.features) else graph.x
        return Graph.build(key_pairs(keys, size), size, x)

    def _changed_features(self, x: SparseMatrix) -> SparseMatrix:
        node, column = self.features.T
        values = ~x.has(node, column) if self.values is None else self.values
        written = SparseMatrix.from_entries(node, column, values.to(x.values.dtype), x.shape)
        merged = x.filtered(~contains(written.pattern.keys, x.pattern.keys)) + written
        return merged.filtered(merged.values != 0)
