"""An N x N matrix given as a thin product, of which only chosen parts are ever formed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from graphsiege.numerics.sparse import Pattern


class Factor(Protocol):
    """A matrix F."""

    def on(self, pattern: Pattern) -> Tensor:
        """F at the pattern's entries."""

    def add_rows(self, nodes: Tensor, total: Tensor | None) -> Tensor:
        """`total` plus the rows `nodes` of F + Fᵀ. It may overwrite `total`."""

    def row_bounds(self) -> Tensor:
        """No entry in row i of F is above entry i of this."""


@dataclass(frozen=True, eq=False)
class DenseFactor:
    """F = left @ right.T, both [N, k]."""

    left: Tensor
    right: Tensor

    def on(self, pattern: Pattern) -> Tensor:
        return pattern.sample(self.left, self.right)

    def add_rows(self, nodes: Tensor, total: Tensor | None) -> Tensor:
        left, right = self.left.index_select(0, nodes), self.right.index_select(0, nodes)
        total = left @ self.right.T if total is None else total.addmm_(left, self.right.T)
        return total.addmm_(right, self.left.T)

    def block(self, rows: Tensor, columns: Tensor) -> Tensor:
        """F + Fᵀ at those rows and columns."""
        left, right = (side.index_select(0, columns).T for side in (self.left, self.right))
        return (self.left.index_select(0, rows) @ right).addmm_(self.right.index_select(0, rows), left)

    def row_bounds(self) -> Tensor:
        by_sign = torch.maximum(self.left * self.right.amax(0), self.left * self.right.amin(0)).sum(1)
        return by_sign.minimum(self.left.norm(dim=1) * self.right.norm(dim=1).max())
