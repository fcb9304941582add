"""The cleaner of GCN-SVD."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor

from graphsiege.defenses.defender import Cleaner
from graphsiege.errors import InputError
from graphsiege.graph.graph import Graph, simple_adjacency
from graphsiege.graph.reduction import leading_eigenpairs
from graphsiege.numerics.memory import block_rows
from graphsiege.numerics.normalize import inverse_sqrt
from graphsiege.numerics.sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class LowRankPropagation:
    """left @ right.T + sparse, applied factor by factor."""

    left: Tensor
    right: Tensor
    sparse: SparseMatrix

    def __matmul__(self, dense: Tensor) -> Tensor:
        product = self.left @ (self.right.T @ dense.flatten(1))
        return (self.sparse @ dense).add_(product.view(-1, *dense.shape[1:]))

    def rows(self, rows: Tensor) -> LowRankPropagation:
        return LowRankPropagation(self.left[rows], self.right, self.sparse.rows(rows))

    def compacted(self) -> tuple[LowRankPropagation, Tensor]:
        return self, torch.arange(len(self.right), device=self.right.device)


class LowRankGraph(Graph):
    """A graph whose adjacency is left @ right.T, with its negative entries and its diagonal.

    A GCN multiplies by exactly that. Networks that need edges get its largest entries, as many as there were.
    """

    left: Tensor
    right: Tensor
    edge_count: int

    def __init__(self, x: SparseMatrix, left: Tensor, right: Tensor, edge_count: int) -> None:
        vars(self).update(x=x, left=left, right=right, edge_count=edge_count)

    @property
    def degree_with_loops(self) -> Tensor:
        return self.left @ self.right.sum(0) + 1

    @property
    def propagation(self) -> LowRankPropagation:
        # A row may sum to less than zero, for which DeepRobust returns NaN.
        scale = inverse_sqrt(self.degree_with_loops)[:, None]
        loops = SparseMatrix.identity(self.num_nodes, self.device).with_values(scale[:, 0].square())
        return LowRankPropagation(self.left * scale, self.right * scale, loops)

    @cached_property
    def adjacency(self) -> SparseMatrix:
        size, rows = self.num_nodes, block_rows(self.num_nodes)
        best, keys = self.left.new_empty(0), self.x.col[:0]
        for start in range(0, size, rows):
            block = (self.left[start : start + rows] @ self.right.T).triu_(start + 1).flatten()
            values, places = block.topk(min(self.edge_count, len(block)))
            best, keys = torch.cat([best, values]), torch.cat([keys, places + start * size])
            best, order = best.topk(min(self.edge_count, len(best)))
            keys = keys[order]
        return simple_adjacency(torch.stack([keys // size, keys % size], 1)[best > 0], size)


class Svd(Cleaner):
    """Entezari et al. (WSDM 2020): replace the adjacency by its best approximation of low rank."""

    query_cost: ClassVar[float] = 16.0

    rank: PositiveInt = 50

    def __call__(self, graph: Graph) -> LowRankGraph:
        if self.rank >= graph.num_nodes:
            raise InputError(f"the rank is {self.rank}; it must be below the {graph.num_nodes} nodes")
        graph = graph.undirected
        values, vectors = leading_eigenpairs(graph.adjacency, self.rank)
        if not graph.adjacency.values.requires_grad:
            return LowRankGraph(graph.x, vectors * values, vectors, graph.num_edges)
        # PA + AP - PAP, for the projection P on the eigenvectors, is the same matrix and has a gradient by A.
        images = graph.adjacency @ vectors
        left = torch.cat([vectors, images - vectors @ (vectors.T @ images)], 1)
        return LowRankGraph(graph.x, left, torch.cat([images, vectors], 1), graph.num_edges)
