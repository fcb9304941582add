"""What the constraints allow on one graph, as masks."""

from collections.abc import Sequence

import torch
from torch import Tensor

from graphsiege.errors import InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.graph import Graph

UNLIMITED = 2**40


class Permissions:
    """A perturbation is checked against these. A search uses `attacks.rules.Rules`, which adds its own state."""

    def __init__(self, graph: Graph, constraints: Constraints) -> None:
        self.graph = graph
        self.constraints = constraints
        # How many more changes may touch each node.
        self.room = torch.full_like(graph.degree, constraints.max_per_node or UNLIMITED)
        self.controlled = torch.full_like(graph.degree, constraints.controlled is None, dtype=torch.bool)
        self.controlled[self._indices(constraints.controlled or ())] = True
        self.has_quota = torch.zeros_like(self.controlled)
        if constraints.quotas:
            nodes = self._indices([node for node, _ in constraints.quotas])
            self.room[nodes] = self.room[nodes].minimum(nodes.new_tensor([n for _, n in constraints.quotas]))
            self.has_quota[nodes] = True
            self.controlled &= self.has_quota
        self.room[self._indices(constraints.untouchable)] = 0
        self.closed_pairs = self._indices(constraints.protected).view(-1, 2)
        self.free_columns = torch.ones_like(graph.binary_columns)
        self.free_columns[self._indices(constraints.fixed_features, graph.num_features, "feature column")] = False
        self.flippable_columns = self.free_columns & graph.binary_columns

    def _indices(self, values: Sequence, size: int | None = None, kind: str = "node") -> Tensor:
        size = size or self.graph.num_nodes
        indices = torch.tensor(values, dtype=torch.long, device=self.graph.device)
        if indices.numel() and indices.max() >= size:
            raise InputError(f"the constraints name {kind} {int(indices.max())}, but there are only {size}")
        return indices

    def permits(self, pairs: Tensor) -> Tensor:
        """Which of the pairs [k, 2] may flip. In a directed graph the attacker must control the source."""
        graph, controlled = self.graph, self.controlled[pairs]
        allowed = controlled[:, 0] if graph.directed else controlled.any(1)
        allowed = allowed & (pairs[:, 0] != pairs[:, 1]) & (self.room[pairs] > 0).all(1)
        allowed &= ~torch.isin(graph.keys(pairs), graph.keys(self.closed_pairs))
        if self.constraints.quotas:
            allowed &= ~self.has_quota[pairs].all(1)
        return allowed & ~graph.has_edges(pairs) if self.constraints.add_only else allowed
