"""New nodes with their edges, and the choice of which is linked to which real node."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix

MATCHING_PASSES = 30


def ranks_within(groups: Tensor) -> Tensor:
    """For each entry, how many earlier ones have the same number."""
    ordered, order = groups.sort(stable=True)
    ranks = torch.arange(len(groups), device=groups.device) - torch.searchsorted(ordered, ordered)
    return torch.empty_like(ranks).index_copy_(0, order, ranks)


@dataclass(frozen=True, eq=False)
class Links:
    """Edge i joins the new node with the features `rows[owners[i]]` to the real node `hosts[i]`."""

    rows: SparseMatrix
    owners: Tensor
    hosts: Tensor

    def __len__(self) -> int:
        return self.rows.shape[0]

    def only(self, edges: Tensor) -> Links:
        """These edges, without the new nodes that have none left."""
        used, owners = self.owners[edges].unique(return_inverse=True)
        return Links(self.rows.rows(used), owners, self.hosts[edges])

    def __add__(self, other: Links) -> Links:
        owners, hosts = torch.cat([self.owners, other.owners + len(self)]), torch.cat([self.hosts, other.hosts])
        return Links(self.rows.stacked(other.rows), owners, hosts)

    def added_to(self, graph: Graph, *, inwards: bool) -> Graph:
        """If `inwards`, the edges start at the new nodes."""
        pairs = torch.stack([self.owners + graph.num_nodes, self.hosts], 1)
        return graph.with_nodes(self.rows).toggled(pairs if inwards else pairs.flip(1))


def matched(scores: Tensor, supply: Tensor, demand: Tensor) -> tuple[Tensor, Tensor]:
    """Rows and columns of high `scores`: at most `supply` in a row and `demand` in a column. None is at -inf."""
    scores, supply, demand = scores.clone(), supply.clone(), demand.clone()
    rows, columns = [supply[:0]], [demand[:0]]
    for _ in range(MATCHING_PASSES):
        scores[supply <= 0], scores[:, demand <= 0] = -torch.inf, -torch.inf
        # Each column asks for its best rows, and each row accepts its best askers.
        values, row = scores.topk(min(int(demand.max()), len(scores)), dim=0)
        asked = values.isfinite() & (torch.arange(len(values), device=scores.device)[:, None] < demand)
        if not asked.any():
            break
        order = values[asked].argsort(descending=True, stable=True)
        row, column = row[asked][order], asked.nonzero()[order, 1]
        accepted = ranks_within(row) < supply[row]
        row, column = row[accepted], column[accepted]
        scores[row, column] = -torch.inf
        supply -= torch.bincount(row, minlength=len(supply))
        demand -= torch.bincount(column, minlength=len(demand))
        rows.append(row)
        columns.append(column)
    return torch.cat(rows), torch.cat(columns)
