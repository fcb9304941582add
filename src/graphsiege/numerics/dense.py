"""A full matrix in the role of a `Propagation`."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class DenseMatrix:
    """For a map that joins most pairs of nodes, whose indices would take more room than its zeros."""

    values: Tensor

    def __matmul__(self, dense: Tensor) -> Tensor:
        # A copy, since autograd is slow on a view that callers edit in place.
        return (self.values @ dense.flatten(1)).unflatten(1, dense.shape[1:]).clone()

    def rows(self, rows: Tensor) -> DenseMatrix:
        is_all = torch.equal(rows, torch.arange(len(self.values), device=rows.device))
        return self if is_all else DenseMatrix(self.values.index_select(0, rows))

    def compacted(self) -> tuple[DenseMatrix, Tensor]:
        return self, torch.arange(self.values.shape[1], device=self.values.device)
