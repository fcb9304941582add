"""Building blocks for several independent runs held in one tensor.

Activations are [nodes, runs, width], and every parameter has its runs on axis 1. Each run draws from its own
random stream, so it neither depends on the other runs nor on how many there are.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from graphsiege.numerics.randomness import generator, uniform
from graphsiege.numerics.sparse import SparseMatrix

DROPOUT_SLIDES = 256


class Replicas:
    """The random streams of the runs that train together."""

    def __init__(self, seeds: Sequence[int], device: torch.device) -> None:
        self.seeds = list(seeds)
        self.device = device
        self.generators = [generator(seed) for seed in seeds]

    def __len__(self) -> int:
        return len(self.seeds)

    def draw(self, sample: Callable[[torch.Generator], Tensor]) -> Tensor:
        """One sample [rows, ...] for each run, as [rows, runs, ...] on the device."""
        return torch.stack([sample(source) for source in self.generators], 1).to(self.device)

    def parameter(self, rows: int, width: int, bound: float) -> nn.Parameter:
        """[rows, runs, width], uniform in ±bound. A bias has one row."""
        return nn.Parameter(self.draw(lambda source: uniform((rows, width), bound, source)))

    def glorot(self, rows: int, width: int) -> nn.Parameter:
        return self.parameter(rows, width, (6 / (rows + width)) ** 0.5)


def linear(inputs: SparseMatrix | Tensor, weight: Tensor) -> Tensor:
    """Shared features [nodes, in] or activations [nodes, runs, in], times weights [in, runs, out]."""
    if isinstance(inputs, SparseMatrix):
        return inputs @ weight
    return _RunProduct.apply(inputs, weight)


class _RunProduct(torch.autograd.Function):
    """A product per run that keeps the [nodes, runs, width] layout, where einsum's gradient would not."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _per_run(inputs, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight = ctx.needs_input_grad
        return (
            _per_run(grad, weight.transpose(0, 2)) if for_inputs else None,
            _per_run(inputs.transpose(0, 2), grad) if for_weight else None,
        )


def _per_run(left: Tensor, right: Tensor) -> Tensor:
    # A product with few columns is several times as fast when it is computed transposed.
    if right.shape[2] < left.shape[2]:
        transposed = torch.bmm(right.permute(1, 2, 0), left.permute(1, 2, 0))
        return transposed.permute(2, 0, 1).clone(memory_format=torch.contiguous_format)
    out = left.new_empty(left.shape[0], left.shape[1], right.shape[2])
    for first, second, target in zip(left.unbind(1), right.transpose(0, 1).contiguous(), out.unbind(1), strict=True):
        torch.mm(first, second, out=target)
    return out


class RunDropout(nn.Module):
    """Dropout on [rows, runs, ...] whose masks cost almost nothing.

    Drawing masks would take longer than the rest of a step. So a mask slightly taller than the input is drawn
    once and slid down a row per call: within a step, and for any one row over time, entries stay independent.
    """

    def __init__(self, rate: float, replicas: Replicas) -> None:
        super().__init__()
        self.rate = rate
        self.replicas = replicas
        self._keep: Tensor | None = None
        self._offset = 0

    @property
    def active(self) -> bool:
        return self.training and self.rate > 0

    @property
    def scale(self) -> float:
        return 1 / (1 - self.rate) if self.active else 1.0

    def mask(self, like: Tensor) -> Tensor:
        """A fresh 0/1 mask of the same shape."""
        rows, rest = len(like), like.shape[2:]
        self._offset += 1
        if self._keep is None or self._offset + rows > len(self._keep) or self._keep.shape[2:] != rest:
            shape = (rows + DROPOUT_SLIDES, *rest)
            keep = self.replicas.draw(lambda g: torch.rand(shape, generator=g, device="cpu") >= self.rate)
            self._keep, self._offset = keep.to(like.dtype), 0
        return self._keep[self._offset : self._offset + rows]

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs * self.mask(inputs)).mul_(self.scale) if self.active else inputs

    def release(self) -> None:
        """Free the mask once training is over."""
        self._keep = None
