"""Sparse products in which each run, or each attention head, has its own values on one shared pattern."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from graphsiege.numerics.sparse import Pattern, SparseMatrix, offsets


class StackedProduct:
    """`copies` matrices on one pattern, multiplied as one block matrix."""

    def __init__(self, pattern: Pattern, copies: int) -> None:
        self.pattern = pattern
        self.copies = copies
        self.blocks = _Blocks(pattern, copies)

    @cached_property
    def transposed_blocks(self) -> "_Blocks":
        pattern, order = self.pattern.transposed
        return _Blocks(pattern, self.copies, order)

    def __call__(self, values: Tensor, dense: Tensor) -> Tensor:
        """values [entries, ...] and dense [columns, ..., width] give [rows, ..., width]; `...` are the copies."""
        product = _Product.apply(self, values.flatten(), dense.reshape(-1, dense.shape[-1]))
        return product.view(-1, *dense.shape[1:])


class _Blocks:
    """The block matrix, which has a row for each row and copy, and a column for each column and copy.

    `order` says which of the given values each entry of the pattern has, if they come in another order.
    """

    def __init__(self, pattern: Pattern, copies: int, order: Tensor | None = None) -> None:
        (rows, columns), device = pattern.shape, pattern.col.device
        # Moving indices takes much of the time, so they are as short as the size allows.
        index = torch.int32 if copies * max(len(pattern.col), rows, columns) < 2**31 else torch.int64
        entries, copy = (torch.arange(size, dtype=index, device=device) for size in (len(pattern.col), copies))
        start, count = (part.to(index).index_select(0, pattern.row) for part in (pattern.crow, pattern.counts))
        self.places = torch.outer(count, copy).add_((entries + (copies - 1) * start)[:, None]).flatten()
        """Where each of [entries, copies] is in the block matrix."""
        places = self.places.long()

        def spread(per_entry: Tensor) -> Tensor:
            numbers = (per_entry.to(index)[:, None] * copies + copy).flatten()
            return torch.empty_like(numbers).scatter_(0, places, numbers)

        self.sources = spread(entries if order is None else order)
        crow = offsets(pattern.counts.repeat_interleave(copies)).to(index)
        self.pattern = Pattern(crow, spread(pattern.col), (rows * copies, columns * copies))

    def matrix(self, values: Tensor) -> SparseMatrix:
        return SparseMatrix(self.pattern, values.index_select(0, self.sources))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stack: StackedProduct, values: Tensor, dense: Tensor) -> Tensor:
        ctx.stack = stack
        ctx.save_for_backward(values, dense)
        return stack.blocks.matrix(values) @ dense

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        (values, dense), (_, for_values, for_dense) = ctx.saved_tensors, ctx.needs_input_grad
        blocks = ctx.stack.blocks
        return (
            None,
            blocks.pattern.sample(grad, dense).index_select(0, blocks.places) if for_values else None,
            ctx.stack.transposed_blocks.matrix(values) @ grad if for_dense else None,
        )


def row_adder(pattern: Pattern, like: Tensor) -> SparseMatrix:
    """Multiplying by it adds up per-entry values [entries, ...] within each row. Its transpose hands them back."""
    count = len(pattern.col)
    entries = torch.arange(count, device=like.device)
    return SparseMatrix(Pattern(pattern.crow, entries, (pattern.shape[0], count)), like.new_ones(count))


def picker(indices: Tensor, size: int, like: Tensor) -> SparseMatrix:
    """Multiplying by it takes the rows `indices`, with a faster gradient than indexing has."""
    crow = torch.arange(len(indices) + 1, device=like.device)
    return SparseMatrix(Pattern(crow, indices, (len(indices), size)), like.new_ones(len(indices)))
