"""What an attack really changed, found by comparing the data before and after, whatever its kind."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips


@dataclass(frozen=True, eq=False)
class Changes:
    edges: Tensor
    """[k, 2], those at new nodes included."""
    features: Tensor
    """[m, 2]: the (node, column) entries of real nodes."""
    new_nodes: int
    labels: Tensor
    """The nodes whose label differs."""

    @classmethod
    def between(cls, clean: Dataset, attacked: Dataset) -> Changes:
        before, after, size = clean.graph, attacked.graph, clean.graph.num_nodes
        if after.num_nodes > size:
            before = before.with_nodes(after.x.rows(torch.arange(size, after.num_nodes, device=after.device)))
        flips = Flips.between(before, after)
        relabelled = (clean.labels != attacked.labels[:size]).nonzero()[:, 0]
        return cls(flips.edges, flips.features, after.num_nodes - size, relabelled)

    def __bool__(self) -> bool:
        return bool(len(self.edges) or len(self.features) or self.new_nodes or len(self.labels))
