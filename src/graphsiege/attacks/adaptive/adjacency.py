"""The graph as a stand-in meets it: something to multiply with, through which gradients pass."""

import torch
from torch import Tensor

from graphsiege.attacks.adaptive.gradient import Change
from graphsiege.graph.reduction import leading_eigenpairs
from graphsiege.numerics.sparse import SparseMatrix


def partly_flipped(matrix: SparseMatrix, pairs: Tensor, amounts: Tensor) -> SparseMatrix:
    """A symmetric 0/1 matrix in which each of the pairs [k, 2] has gone the share `amounts` of the way to its flip."""
    first, second = pairs.unbind(1)
    signed = torch.where(matrix.has(first, second), -amounts, amounts)
    rows, columns = torch.cat([matrix.row, first, second]), torch.cat([matrix.col, second, first])
    return SparseMatrix.from_entries(rows, columns, torch.cat([matrix.values, signed, signed]), matrix.shape)


class Adjacency:
    """A symmetric matrix with weights between 0 and 1 and no self-loops. Signals are [nodes, width]."""

    def __init__(self, matrix: SparseMatrix, change: Change) -> None:
        self.matrix, self.change = matrix, change
        self.degree = self @ matrix.values.new_ones(matrix.shape[0], 1)
        """[nodes, 1]."""
        # Only a low-rank graph has degrees below 0, and near -1 their gradients would drown all others.
        self._scale = (self.degree.clamp(min=0) + 1).rsqrt()

    def __matmul__(self, signal: Tensor) -> Tensor:
        """The sum over each node's neighbours."""
        total = self.matrix @ signal
        return total + self.change @ signal if torch.is_grad_enabled() else total

    def mean(self, signal: Tensor) -> Tensor:
        """The mean over each node's neighbours, as in GraphSAGE."""
        return (self @ signal) / self.degree.clamp(min=1)

    def gcn(self, signal: Tensor) -> Tensor:
        """One hop of a GCN: D^(-1/2) (A + I) D^(-1/2)."""
        scaled = signal * self._scale
        return (self @ scaled + scaled) * self._scale


class LowRankAdjacency(Adjacency):
    """The best approximation of a given rank, as the SVD cleaner makes it."""

    def __init__(self, matrix: SparseMatrix, change: Change, rank: int) -> None:
        self.values, self.vectors = leading_eigenpairs(matrix, rank)
        super().__init__(matrix, change)

    def __matmul__(self, signal: Tensor) -> Tensor:
        vectors = self.vectors
        coordinates = vectors.T @ signal
        total = vectors @ (self.values[:, None] * coordinates)
        if not torch.is_grad_enabled():
            return total
        # Of a change, the approximation keeps all but the part that lies outside its subspace on both sides.
        inside = vectors @ coordinates
        return total + self.change @ inside + vectors @ (vectors.T @ (self.change @ (signal - inside)))
