"""The commonest perturbation: edges and feature entries that change."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction

import torch
from torch import Tensor

from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.graph import Graph, key_pairs
from graphsiege.graph.permissions import Permissions
from graphsiege.graph.perturbations.contract import Listing, Perturbation, distinct, require, require_pairs
from graphsiege.numerics.sparse import SparseMatrix, contains


def exact(number: float) -> Fraction:
    """The decimal that the user meant: 0.15000000000000002 is 3/20."""
    return Fraction(f"{number:.12f}")


def budget_for(rate: float, total: int) -> int:
    return math.floor(exact(rate) * total)


def no_pairs() -> Tensor:
    return torch.empty(0, 2, dtype=torch.long, device="cpu")


@dataclass(frozen=True, eq=False)
class Flips(Perturbation):
    """Node pairs to toggle, [k, 2], and (node, column) entries to toggle, [m, 2], each in the order chosen.

    With `values`, [m], the feature entries are set to those numbers instead.
    """

    edges: Tensor = field(default_factory=no_pairs)
    features: Tensor = field(default_factory=no_pairs)
    values: Tensor | None = None

    @classmethod
    def between(cls, clean: Graph, attacked: Graph) -> Flips:
        """Where two graphs on the same nodes differ."""
        keys, counts = torch.cat([clean.keys(clean.edges), clean.keys(attacked.edges)]).unique(return_counts=True)
        edges = key_pairs(keys[counts == 1], clean.num_nodes)
        if attacked.x is clean.x:
            return cls(edges).to(clean.device)
        change = attacked.x + clean.x.with_values(-clean.x.values)
        return cls(edges, torch.stack([change.row, change.col], 1)[change.values != 0])

    def cost(self, feature_cost: float = 1.0) -> Fraction:
        return len(self.edges) + exact(feature_cost) * len(self.features)

    def check(self, dataset: Dataset, constraints: Constraints) -> None:
        self.check_on(dataset.graph, constraints)

    def check_on(self, graph: Graph, constraints: Constraints) -> None:
        require_pairs(self.edges)
        require_pairs(self.features)
        edges, (nodes, columns) = self.edges, self.features.T
        touched = torch.cat([edges.flatten(), nodes])
        require(((touched >= 0) & (touched < graph.num_nodes)).all(), "a node does not exist")
        require(((columns >= 0) & (columns < graph.num_features)).all(), "a feature column does not exist")
        require((edges[:, 0] != edges[:, 1]).all(), "a flip is a self-loop")
        require(distinct(graph.keys(edges)), "a pair flips twice")
        require(distinct(nodes * graph.num_features + columns), "a feature flips twice")

        allowed = Permissions(graph, constraints)
        require(allowed.permits(edges).all(), "an edge flip is against the constraints")
        require(allowed.controlled[nodes].all(), "a feature changes at a node that the attacker does not control")
        require(allowed.free_columns[columns].all(), "a fixed feature column changes")
        if self.values is None:
            require(allowed.flippable_columns[columns].all(), "a feature column that is not binary flips")
        else:
            require(self.values.shape == nodes.shape, "there must be one new value for each feature entry")
        uses = torch.bincount(touched, minlength=graph.num_nodes)
        require((uses <= allowed.room).all(), "a node takes part in more flips than it may")

    def applied_to(self, dataset: Dataset) -> Dataset:
        return dataset.with_graph(self.apply(dataset.graph))

    def apply(self, graph: Graph) -> Graph:
        """The changed graph. Flips from an attacker go through `attacks.check.checked_apply` instead."""
        flips = self.to(graph.device)
        if len(flips.features):
            graph = graph.with_features(flips._changed_features(graph.x))
        return graph.toggled(flips.edges)

    def _new_values(self, x: SparseMatrix) -> Tensor:
        values = ~x.has(*self.features.T) if self.values is None else self.values
        return values.to(x.values.dtype)

    def _changed_features(self, x: SparseMatrix) -> SparseMatrix:
        node, column = self.features.T
        written = SparseMatrix.from_entries(node, column, self._new_values(x), x.shape)
        merged = x.filtered(~contains(written.pattern.keys, x.pattern.keys)) + written
        return merged.filtered(merged.values != 0)

    def listings(self, dataset: Dataset) -> dict[str, Listing]:
        names, graph = dataset.node_ids, dataset.graph
        if not names:
            return {}
        edges = zip(self.edges.tolist(), graph.has_edges(self.edges).tolist(), strict=True)
        actions = ((names[a], names[b], "remove" if present else "add") for (a, b), present in edges)
        listings = {"flips.csv": Listing(["source", "target", "action"], actions)}
        if len(self.features):
            columns = dataset.feature_names or range(graph.num_features)
            entries = zip(self.features.tolist(), self._new_values(graph.x).numpy(), strict=True)
            changes = ((names[node], columns[column], plain_number(value)) for (node, column), value in entries)
            listings["feature_flips.csv"] = Listing(["id", "column", "new_value"], changes)
        return listings


def plain_number(value: float) -> int | float:
    """A whole number without its point, and a single-precision one without the digits that it never had."""
    return int(value) if value % 1 == 0 else float(str(value))
