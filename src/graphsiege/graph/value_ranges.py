"""Which values a feature column can really take."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.numerics.sparse import SparseMatrix


def standard_deviations(x: SparseMatrix) -> Tensor:
    """Of each column, over all nodes."""
    rows, values = x.shape[0], x.values.double()
    means = x.column_sums(values) / rows
    zeros = rows - torch.bincount(x.col, minlength=x.shape[1])
    squares = x.column_sums((values - means[x.col]).square()) + zeros * means.square()
    return (squares / rows).sqrt().to(x.values)


@dataclass(frozen=True, eq=False)
class ValueRanges:
    """For each column, the lowest and highest value that occurs, and whether all are whole numbers."""

    lowest: Tensor
    highest: Tensor
    whole: Tensor

    @classmethod
    def of(cls, x: SparseMatrix) -> ValueRanges:
        rows, columns = x.shape
        zeros = x.values.new_zeros(columns)
        lowest, highest = (
            zeros.scatter_reduce(0, x.col, x.values, end, include_self=False) for end in ("amin", "amax")
        )
        has_zero = torch.bincount(x.col, minlength=columns) < rows
        binary = torch.bincount(x.col[x.values != 1], minlength=columns) == 0
        lowest = torch.where(has_zero | binary, lowest.clamp(max=0), lowest)
        highest = torch.where(has_zero, highest.clamp(min=0), highest).masked_fill(binary, 1)
        return cls(lowest, highest, torch.bincount(x.col[x.values % 1 != 0], minlength=columns) == 0)

    def nearest(self, columns: Tensor, values: Tensor) -> Tensor:
        """The valid values that are closest to `values`, which lie in `columns`."""
        rounded = torch.where(self.whole[columns], values.round(), values)
        return rounded.clamp(self.lowest[columns], self.highest[columns])
