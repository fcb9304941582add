"""Finding the labelled nodes again in another graph, for the methods that use labels when they predict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix

# Large odd numbers, whose products wrap around and so spread over all 64 bits.
_MIXERS = (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D)
_extended: WeakKeyDictionary[SparseMatrix, dict[KnownNodes, SparseMatrix]] = WeakKeyDictionary()


def row_hashes(x: SparseMatrix) -> Tensor:
    """One integer for each row. Equal rows get the same, whichever zeros they store."""
    values = x.values.detach().float()
    mixed = (x.col * 2**32 + values.view(torch.int32)) * _MIXERS[0]
    mixed = (mixed ^ (mixed >> 29)) * _MIXERS[1]
    return x.col.new_zeros(x.shape[0]).index_add_(0, x.row, (mixed ^ (mixed >> 32)) * (values != 0))


def _occurs_once(hashes: Tensor) -> Tensor:
    _, group, counts = hashes.unique(return_inverse=True, return_counts=True)
    return counts[group] == 1


@dataclass(frozen=True, eq=False)
class KnownNodes:
    """The training nodes, followed by the validation nodes. A node is recognised by its features."""

    num_classes: int
    nodes: Tensor
    train_labels: Tensor
    val_labels: Tensor
    features: SparseMatrix
    hashes: Tensor
    """Of all the nodes of the graph that they were in."""

    @classmethod
    def of(cls, task: Task) -> KnownNodes:
        nodes, x = torch.cat([task.train, task.val]), task.graph.x
        return cls(task.num_classes, nodes, task.train_labels, task.val_labels, x.rows(nodes), row_hashes(x))

    def to_dict(self) -> dict[str, Any]:
        x = self.features
        return vars(self) | {"features": {"row": x.row, "col": x.col, "values": x.values, "shape": x.shape}}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> KnownNodes:
        x = stored["features"]
        features = SparseMatrix.from_entries(x["row"], x["col"], x["values"], tuple(x["shape"]))
        fields: dict[str, Any] = stored | {"features": features}
        return cls(**fields)

    def task_on(self, graph: Graph) -> Task:
        """Those that `graph` lacks are added after its last node, without edges."""
        places = self._places(row_hashes(graph.x))
        if len(missing := (places < 0).nonzero()[:, 0]):
            places[missing] = graph.num_nodes + torch.arange(len(missing), device=graph.device)
            longer = graph.with_nodes(self.features.rows(missing))
            # One object for all graphs with these features, so that what is derived from it is found only once.
            graph = longer.with_features(_extended.setdefault(graph.x, {}).setdefault(self, longer.x))
        train, val = places.split([len(self.train_labels), len(self.val_labels)])
        return Task(graph, self.num_classes, train, self.train_labels, val, self.val_labels, scaling="none")

    def _places(self, hashes: Tensor) -> Tensor:
        """Each one's number among the nodes that have these hashes, or -1."""
        distinctive = _occurs_once(self.hashes)
        if len(hashes) >= len(self.hashes):
            unmoved = hashes[: len(self.hashes)] == self.hashes
            # The numbering is the old one, although an attacker may have changed some features.
            if unmoved.all() or unmoved[distinctive].float().mean() > 0.5:
                return self.nodes
        ascending, order = hashes.sort()
        wanted = self.hashes[self.nodes]
        first, after_last = (torch.searchsorted(ascending, wanted, right=right) for right in (False, True))
        found = (after_last - first == 1) & distinctive[self.nodes]
        return torch.where(found, order[first.clamp(max=len(order) - 1)], -1)
