"""Sparse products in which each run, or each attention head, has its own values on one shared pattern."""

import torch
from torch import Tensor

from graphsiege.numerics.sparse import Pattern, SparseMatrix, offsets


class StackedProduct:
    """`copies` matrices on one pattern, multiplied as one block matrix."""

    def __init__(self, pattern: Pattern, copies: int) -> None:
        self.pattern = pattern
        self.copies = copies
        rows, columns = pattern.shape
        col = pattern.col * copies + torch.arange(copies, device=pattern.col.device)[:, None]
        self._blocks = Pattern(offsets(pattern.counts.repeat(copies)), col.flatten(), (copies * rows, columns * copies))

    def __call__(self, values: Tensor, dense: Tensor) -> Tensor:
        """values [entries, ...] and dense [columns, ..., width] give [rows, ..., width]; `...` are the copies."""
        matrix = SparseMatrix(self._blocks, values.flatten(1).T.flatten())
        product = (matrix @ dense.reshape(-1, dense.shape[-1])).view(self.copies, -1, dense.shape[-1])
        return product.transpose(0, 1).reshape(-1, *dense.shape[1:])


def row_adder(pattern: Pattern, like: Tensor) -> SparseMatrix:
    """Multiplying by it adds up per-entry values [entries, ...] within each row. Its transpose hands them back."""
    count = len(pattern.col)
    entries = torch.arange(count, device=like.device)
    return SparseMatrix(Pattern(pattern.crow, entries, (pattern.shape[0], count)), like.new_ones(count))


def picker(indices: Tensor, size: int, like: Tensor) -> SparseMatrix:
    """Multiplying by it takes the rows `indices`, with a faster gradient than indexing has."""
    crow = torch.arange(len(indices) + 1, device=like.device)
    return SparseMatrix(Pattern(crow, indices, (len(indices), size)), like.new_ones(len(indices)))
