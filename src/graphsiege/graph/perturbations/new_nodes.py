"""New nodes, with their features and edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

import torch
from torch import Tensor

from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import UNLABELLED, Dataset
from graphsiege.graph.flips import plain_number
from graphsiege.graph.graph import Graph
from graphsiege.graph.permissions import Permissions
from graphsiege.graph.perturbations.contract import Listing, Perturbation, distinct, require, require_pairs
from graphsiege.graph.valid_rows import typical_row
from graphsiege.numerics.sparse import SparseMatrix


def assigned_columns(constraints: Constraints) -> list[int]:
    """The columns that the attacker cannot choose even for a new node, which has the typical row's values there."""
    return sorted(set(constraints.fixed_features) - set(constraints.grouped_features))


def unused_ids(taken: Sequence[str], wanted: int) -> list[str]:
    # Spreadsheets and many databases ignore case.
    folded = {name.casefold() for name in taken}
    names = (f"new-{number}" for number in count(1))
    return list(islice((name for name in names if name not in folded), wanted))


@dataclass(frozen=True, eq=False)
class NewNodes(Perturbation):
    """Features [k, d] in the user's units, and edges [m, 2] in which the new nodes follow the last real one.

    The new nodes have no label and are in no part of the split. Each edge costs 1.
    """

    new_nodes: Tensor
    edges: Tensor

    def cost(self, feature_cost: float = 1.0) -> int:
        return len(self.edges)

    def check(self, dataset: Dataset, constraints: Constraints) -> None:
        graph, edges, rows = dataset.graph, self.edges, self.new_nodes
        require_pairs(edges)
        require(rows.shape[1:] == (graph.num_features,), f"each new node needs {graph.num_features} features")
        require(((edges >= 0) & (edges < graph.num_nodes + len(rows))).all(), "a node does not exist")
        is_new = edges >= graph.num_nodes
        require(is_new.any(1).all(), "an edge joins two real nodes")
        require(len(edges[is_new].unique()) == len(rows), "a new node has no edge, so it would cost nothing")
        require((edges[:, 0] != edges[:, 1]).all(), "an edge is a self-loop")
        require(distinct(self._extended(graph).keys(edges)), "an edge is added twice")

        allowed, real_ends = Permissions(graph, constraints), edges[~is_new]
        require(
            allowed.controlled[real_ends].all(), "a new node is linked to a node that the attacker does not control"
        )
        uses = torch.bincount(real_ends, minlength=graph.num_nodes)
        require((uses <= allowed.room).all(), "a node gets more edges than it may")
        if columns := assigned_columns(constraints):
            typical = typical_row(graph, dataset.encoding)
            require((rows[:, columns] == typical[columns]).all(), "a new node chooses the value of a fixed feature")

    def _extended(self, graph: Graph) -> Graph:
        return graph.with_nodes(SparseMatrix.from_dense(self.new_nodes.to(graph.device)))

    def apply(self, graph: Graph) -> Graph:
        return self._extended(graph).toggled(self.edges.to(graph.device))

    def applied_to(self, dataset: Dataset) -> Dataset:
        labels = torch.cat([dataset.labels, dataset.labels.new_full((len(self.new_nodes),), UNLABELLED)])
        return replace(dataset, graph=self.apply(dataset.graph), labels=labels, node_ids=self._all_ids(dataset))

    def _all_ids(self, dataset: Dataset) -> list[str] | None:
        return [*dataset.node_ids, *unused_ids(dataset.node_ids, len(self.new_nodes))] if dataset.node_ids else None

    def listings(self, dataset: Dataset) -> dict[str, Listing]:
        if not (names := self._all_ids(dataset)):
            return {}
        rows = zip(names[dataset.graph.num_nodes :], self.new_nodes.numpy(), strict=True)
        if encoding := dataset.encoding:
            header = ["id", *(column.name for column in encoding.columns)]
            nodes = Listing(header, ([name, *encoding.decode(row).values()] for name, row in rows))
        else:
            header = ["id", *map(str, dataset.feature_names or range(dataset.graph.num_features))]
            nodes = Listing(header, ([name, *map(plain_number, row)] for name, row in rows))
        edges = ((names[source], names[target], "add") for source, target in self.edges.tolist())
        return {"flips.csv": Listing(["source", "target", "action"], edges), "new_nodes.csv": nodes}
