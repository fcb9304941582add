"""The GCN normalisation."""

import torch
from torch import Tensor

from graphsiege.numerics.sparse import Pattern, SparseMatrix


def inverse_sqrt(degree: Tensor) -> Tensor:
    """degree^(-1/2), and 0 where the degree is not positive."""
    positive = degree > 0
    return torch.where(positive, degree, 1).rsqrt() * positive


def with_loops(matrix: SparseMatrix, weight: float = 1.0) -> SparseMatrix:
    """matrix + weight * I."""
    row, col, size = matrix.row, matrix.col, matrix.shape[0]
    nodes, loops = torch.arange(size, device=matrix.device), matrix.values.new_full((size,), weight)
    if (row == col).any():
        return matrix + SparseMatrix.identity(size, matrix.device).with_values(loops)
    # Each entry moves back by the number of loops that come before it, so nothing has to be sorted.
    places = torch.arange(len(col), device=matrix.device).add_(row).add_(col > row)
    loop_places = torch.searchsorted(matrix.pattern.keys, nodes * (size + 1)).add_(nodes)

    def merged(entries: Tensor, diagonal: Tensor) -> Tensor:
        return entries.new_empty(len(col) + size).index_copy_(0, places, entries).index_copy_(0, loop_places, diagonal)

    crow = matrix.pattern.crow + torch.arange(size + 1, device=matrix.device)
    return SparseMatrix(Pattern(crow, merged(col, nodes), matrix.shape), merged(matrix.values, loops))


def normalized(matrix: SparseMatrix, loop_weight: float = 1.0) -> SparseMatrix:
    """D^(-1/2) (M + loop_weight * I) D^(-1/2), with D the row sums of the bracket."""
    looped = with_loops(matrix, loop_weight)
    scale = inverse_sqrt(looped.row_sums())
    return looped.scaled(scale, scale)
