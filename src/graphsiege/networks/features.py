"""The first product of a network that applies dropout to its input."""

from functools import cached_property

from torch import Tensor

from graphsiege.networks.replicas import RunDropout
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.numerics.stacked import StackedProduct


class DroppableFeatures:
    """Zeros stay zeros under dropout, so each run draws a mask for the stored entries alone."""

    def __init__(self, x: SparseMatrix, runs: int) -> None:
        self.x = x
        self.runs = runs

    @cached_property
    def _per_run(self) -> StackedProduct:
        return StackedProduct(self.x.pattern, self.runs)

    def times(self, weight: Tensor, dropout: RunDropout) -> Tensor:
        if not dropout.active:
            return self.x @ weight
        return self._per_run(dropout(self.x.values[:, None].expand(-1, self.runs)), weight)
