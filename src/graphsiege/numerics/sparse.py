"""A compressed-row matrix whose products are fast, differentiable and the same code on every device."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from graphsiege.numerics.splice import Splice

# Above this share of stored entries, a dense product is the faster one.
DENSE_SHARE = 0.25

warnings.filterwarnings("ignore", message="Sparse (CSR tensor support|invariant checks)")


class Propagation(Protocol):
    """A linear map between node states: a `SparseMatrix`, or anything that acts like one."""

    def __matmul__(self, dense: Tensor, /) -> Tensor: ...

    def rows(self, rows: Tensor, /) -> Propagation: ...

    def compacted(self) -> tuple[Propagation, Tensor]: ...


def contains(sorted_keys: Tensor, keys: Tensor) -> Tensor:
    """Which of `keys` occur in `sorted_keys`."""
    if not len(sorted_keys):
        return torch.zeros_like(keys, dtype=torch.bool)
    places = torch.searchsorted(sorted_keys, keys).clamp_(max=len(sorted_keys) - 1)
    return sorted_keys[places] == keys


def add_at(total: Tensor, places: Tensor, values: Tensor) -> Tensor:
    """total[places] += values, with the values of a repeated place added in the same order every time."""
    # Each of the two keeps its order on one kind of device only.
    if total.is_cuda:
        return total.index_put_((places,), values, accumulate=True)
    return total.index_add_(0, places, values)


def offsets(counts: Tensor) -> Tensor:
    """Where each of consecutive segments starts, followed by the end of the last."""
    return torch.constant_pad_nd(counts.cumsum(0), (1, 0))


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where the entries of a sparse matrix are: row by row, with ascending columns in each row."""

    crow: Tensor
    col: Tensor
    shape: tuple[int, int]

    @classmethod
    def from_sorted(cls, row: Tensor, col: Tensor, shape: tuple[int, int]) -> Pattern:
        counts = torch.bincount(row, minlength=shape[0])
        return cls(offsets(counts), col, shape)._knowing(counts, row)

    def _knowing(self, counts: Tensor, row: Tensor) -> Pattern:
        """Spares the cached properties from deriving these."""
        self.__dict__.update(counts=counts, row=row)
        return self

    @cached_property
    def counts(self) -> Tensor:
        return self.crow.diff()

    @cached_property
    def row(self) -> Tensor:
        return torch.repeat_interleave(self.counts, output_size=len(self.col))

    @cached_property
    def keys(self) -> Tensor:
        """One ascending integer per entry."""
        return self.col.add(self.row, alpha=self.shape[1])

    @cached_property
    def transposed(self) -> tuple[Pattern, Tensor]:
        """The transpose's pattern, and for each of its entries the position here."""
        col, order = self.col.sort(stable=True)
        return Pattern.from_sorted(col, self.row[order], self.shape[::-1]), order

    def select(self, rows: Tensor) -> tuple[Pattern, Tensor]:
        """The pattern of the given rows, and for each of its entries the position here."""
        counts = self.counts.index_select(0, rows)
        crow, owner = offsets(counts), torch.repeat_interleave(counts)
        places = self.crow.index_select(0, rows).sub_(crow[:-1]).index_select(0, owner)
        places += torch.arange(owner.shape[0], device=rows.device)
        col = self.col.index_select(0, places)
        return Pattern(crow, col, (rows.shape[0], self.shape[1]))._knowing(counts, owner), places

    def sample(self, left: Tensor, right: Tensor) -> Tensor:
        """The entries of `left @ right.T` at this pattern, without forming the product. Carries no gradient."""
        mask = torch.sparse_csr_tensor(
            self.crow, self.col, left.new_zeros(len(self.col)), self.shape, device=left.device
        )
        left, right = left.detach().contiguous(), right.detach().contiguous()
        return torch.sparse.sampled_addmm(mask, left, right.T, beta=0).values()


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """Values on a pattern. Never edited in place; what is derived from it is computed once."""

    pattern: Pattern
    values: Tensor

    @classmethod
    def from_entries(cls, row: Tensor, col: Tensor, values: Tensor, shape: tuple[int, int]) -> SparseMatrix:
        """From entries in any order. Repeated ones are added up."""
        keys, inverse = torch.unique(row * shape[1] + col, return_inverse=True)
        summed = values.new_zeros(len(keys)).index_add(0, inverse, values)
        return cls(Pattern.from_sorted(keys // shape[1], keys % shape[1], shape), summed)

    @classmethod
    def from_dense(cls, matrix: Tensor) -> SparseMatrix:
        row, col = matrix.nonzero(as_tuple=True)
        return cls(Pattern.from_sorted(row, col, (matrix.shape[0], matrix.shape[1])), matrix[row, col])

    @classmethod
    def from_scipy(cls, matrix: Any, device: torch.device | str = "cpu") -> SparseMatrix:
        """From a SciPy sparse matrix or a NumPy array, in single precision."""
        csr = sp.csr_array(matrix, dtype=np.float32, copy=True)
        csr.sum_duplicates()
        csr.eliminate_zeros()
        crow, col = (torch.from_numpy(part.astype(np.int64)) for part in (csr.indptr, csr.indices))
        return cls(Pattern(crow, col, csr.shape), torch.from_numpy(csr.data)).to(device)

    @classmethod
    def identity(cls, size: int, device: torch.device | str = "cpu") -> SparseMatrix:
        crow = torch.arange(size + 1, device=device)
        return cls(Pattern(crow, crow[:-1], (size, size)), torch.ones(size, device=device))

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @property
    def row(self) -> Tensor:
        return self.pattern.row

    @property
    def col(self) -> Tensor:
        return self.pattern.col

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def density(self) -> float:
        return self.values.shape[0] / max(1, self.shape[0] * self.shape[1])

    @cached_property
    def dense(self) -> Tensor:
        return self.values.new_zeros(self.shape).index_put_((self.row, self.col), self.values)

    @cached_property
    def T(self) -> SparseMatrix:
        pattern, order = self.pattern.transposed
        return SparseMatrix(pattern, self.values.index_select(0, order))

    def known_symmetric(self) -> SparseMatrix:
        """This matrix, which the caller knows to be symmetric, so that its transpose needs no sort."""
        self.__dict__["T"] = SparseMatrix(self.pattern, self.values)
        return self

    def to(self, device: torch.device | str) -> SparseMatrix:
        values = self.values.to(device)
        if values is self.values:
            return self
        return SparseMatrix(Pattern(self.pattern.crow.to(device), self.col.to(device), self.shape), values)

    def uncached(self) -> SparseMatrix:
        return SparseMatrix(Pattern(self.pattern.crow, self.col, self.shape), self.values)

    def to_scipy(self) -> sp.csr_array:
        parts = (self.values.detach(), self.col, self.pattern.crow)
        return sp.csr_array(tuple(part.cpu().numpy() for part in parts), shape=self.shape, copy=True)

    def with_values(self, values: Tensor) -> SparseMatrix:
        return SparseMatrix(self.pattern, values)

    def scaled(self, rows: Tensor | None = None, columns: Tensor | None = None) -> SparseMatrix:
        """diag(rows) @ self @ diag(columns)."""
        values = self.values if rows is None else self.values * rows.index_select(0, self.row)
        return self.with_values(values if columns is None else values * columns.index_select(0, self.col))

    def row_sums(self) -> Tensor:
        return (self @ self.values.new_ones(self.shape[1], 1))[:, 0]

    def column_sums(self, values: Tensor) -> Tensor:
        """Of other `values` on this pattern, without the sort that a transpose would need."""
        return add_at(values.new_zeros(self.shape[1]), self.col, values)

    def filtered(self, keep: Tensor) -> SparseMatrix:
        """Only the entries where the mask `keep` is set."""
        return SparseMatrix(Pattern.from_sorted(self.row[keep], self.col[keep], self.shape), self.values[keep])

    def largest_per_row(self, count: int) -> SparseMatrix:
        by_value = self.values.argsort(descending=True, stable=True)
        order = by_value[self.row[by_value].argsort(stable=True)]
        rank = torch.arange(len(order), device=self.device) - self.pattern.crow[self.row]
        return self.filtered(torch.empty_like(rank).index_copy_(0, order, rank) < count)

    def rows(self, rows: Tensor) -> SparseMatrix:
        pattern, places = self.pattern.select(rows)
        return SparseMatrix(pattern, self.values.index_select(0, places))

    def stacked(self, below: SparseMatrix) -> SparseMatrix:
        """These rows, followed by those of `below`."""
        crow = torch.cat([self.pattern.crow, below.pattern.crow[1:] + len(self.values)])
        pattern = Pattern(crow, torch.cat([self.col, below.col]), (self.shape[0] + below.shape[0], self.shape[1]))
        return SparseMatrix(pattern, torch.cat([self.values, below.values]))

    def compacted(self) -> tuple[SparseMatrix, Tensor]:
        """This matrix without its empty columns, and which columns remain."""
        occupied = self.col.new_zeros(self.shape[1]).index_fill_(0, self.col, 1)
        used, col = occupied.nonzero()[:, 0], (occupied.cumsum(0) - 1).index_select(0, self.col)
        return SparseMatrix(Pattern(self.pattern.crow, col, (self.shape[0], len(used))), self.values), used

    def toggled(self, row: Tensor, col: Tensor) -> SparseMatrix:
        """Each named entry removed if it is stored, else stored as 1. Costs a copy, and no sort of the rest."""
        keys, order = col.add(row, alpha=self.shape[1]).sort()
        splice, row, col = Splice(self.pattern.keys, keys), row.index_select(0, order), col.index_select(0, order)
        counts = self.pattern.counts.index_add(0, row, splice.growth)
        pattern = Pattern(offsets(counts), splice(self.col, col), self.shape)._knowing(counts, splice(self.row, row))
        return SparseMatrix(pattern, splice(self.values, self.values.new_ones(len(keys))))

    def has(self, row: Tensor, col: Tensor) -> Tensor:
        return contains(self.pattern.keys, row * self.shape[1] + col)

    def __add__(self, other: SparseMatrix) -> SparseMatrix:
        """Sorts none of the entries of `self`, so the larger matrix should come first."""
        new = (~contains(self.pattern.keys, other.pattern.keys)).nonzero()[:, 0]
        merged = self.toggled(other.row.index_select(0, new), other.col.index_select(0, new))
        places = torch.searchsorted(merged.pattern.keys, other.pattern.keys)
        kind = torch.result_type(self.values, other.values)
        values = merged.values.to(kind).index_fill(0, places.index_select(0, new), 0)
        return merged.with_values(values.index_add(0, places, other.values.to(kind)))

    def __matmul__(self, dense: Tensor) -> Tensor:
        """[rows, columns] @ [columns, ...] -> [rows, ...], differentiable in both."""
        if torch.is_grad_enabled() and (dense.requires_grad or self.values.requires_grad):
            return _Product.apply(self, self.values, dense)
        return self._multiply(dense)

    def _multiply(self, dense: Tensor) -> Tensor:
        flat, values = dense.flatten(1), self.values
        if self.density > DENSE_SHARE or not flat.numel():
            product = self.dense @ flat
        else:
            if flat.requires_grad or values.requires_grad:
                flat, values = flat.detach(), values.detach()
            # A weighted bag of rows is a sparse product, twice as fast as torch.sparse's, and deterministic.
            crow, flat = self.pattern.crow, flat.contiguous()
            product = embedding_bag(
                self.col, flat, crow, mode="sum", per_sample_weights=values, include_last_offset=True
            )
        if dense.dim() == 2:
            return product
        # Detached so that it is no view, which callers could not edit in place under autograd.
        return product.view(self.shape[0], *dense.shape[1:]).detach()


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, values: Tensor, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        if values.requires_grad:
            ctx.save_for_backward(dense)
        return matrix._multiply(dense)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        _, for_values, for_dense = ctx.needs_input_grad
        matrix = ctx.matrix
        return (
            None,
            matrix.pattern.sample(grad.flatten(1), ctx.saved_tensors[0].flatten(1)) if for_values else None,
            matrix.T @ grad if for_dense else None,
        )
