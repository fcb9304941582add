"""The GCN normalisation."""

import torch
from torch import Tensor

from graphsiege.numerics.sparse import SparseMatrix


def inverse_sqrt(degree: Tensor) -> Tensor:
    """degree^(-1/2), and 0 where the degree is not positive."""
    positive = degree > 0
    return torch.where(positive, degree, 1).rsqrt() * positive


def with_loops(matrix: SparseMatrix, weight: float = 1.0) -> SparseMatrix:
    """matrix + weight * I."""
    loops = SparseMatrix.identity(matrix.shape[0], matrix.device)
    return matrix + loops.with_values(loops.values.to(matrix.values.dtype) * weight)


def normalized(matrix: SparseMatrix, loop_weight: float = 1.0) -> SparseMatrix:
    """D^(-1/2) (M + loop_weight * I) D^(-1/2), with D the row sums of the bracket."""
    looped = with_loops(matrix, loop_weight)
    scale = inverse_sqrt(looped.row_sums())
    return looped.scaled(scale, scale)
