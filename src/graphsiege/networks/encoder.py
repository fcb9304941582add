"""STABLE's encoder, which learns embeddings without labels."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, leaky_relu_

from graphsiege.numerics.randomness import sample_indices, uniform
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress

LEARNING_RATE = 1e-3
PATIENCE = 20


class Encoder(nn.Module):
    """One graph convolution with a PReLU, trained to tell its embeddings from those of shuffled features."""

    def __init__(self, features: int, width: int, source: torch.Generator) -> None:
        super().__init__()
        self.weight = nn.Parameter(uniform((features, width), (6 / (features + width)) ** 0.5, source))
        self.bilinear = nn.Parameter(uniform((width, width), (6 / (width * width + width)) ** 0.5, source))
        self.bias, self.offset = (nn.Parameter(torch.zeros(size, device="cpu")) for size in (width, 1))
        self.slope = nn.Parameter(torch.full((1,), 0.25, device="cpu"))

    def forward(self, propagation: SparseMatrix, x: SparseMatrix) -> Tensor:
        return leaky_relu_((propagation @ (x @ self.weight)).add_(self.bias), self.slope.item())

    def loss(self, x: SparseMatrix, main: SparseMatrix, views: list[SparseMatrix], shuffle: Tensor) -> Tensor:
        """Only sums of the embeddings are needed, and PReLU(z) = slope z + (1 − slope) ReLU(z).

        The sums of the first part come from vectors alone.
        """
        projected, size, slope = x @ self.weight, len(shuffle), self.slope
        shares = torch.stack([view.row_sums() for view in views]) / size
        rectified = torch.stack([_Rectified.apply(view, projected, self.bias, None) for view in views]) / size
        summaries = torch.lerp(rectified, shares @ projected + self.bias, slope).sigmoid()
        direction = self.bilinear @ summaries.sum(0)
        along, logits = projected @ direction, []
        for order in (None, shuffle):
            rows, plain = (part if order is None else _Shuffled.apply(part, order) for part in (projected, along))
            plain = (main @ plain[:, None])[:, 0] + self.bias @ direction
            rectified = _Rectified.apply(main, rows, self.bias, direction)
            logits.append(torch.lerp(rectified, plain, slope) + len(views) * self.offset)
        real, fake = logits
        return binary_cross_entropy_with_logits(torch.cat([real, -fake]), real.new_ones(2 * size))

    @torch.enable_grad()
    def fit(
        self, x: SparseMatrix, main: SparseMatrix, views: list[SparseMatrix], epochs: int, source: torch.Generator
    ) -> None:
        """Ends with the weights of the lowest loss. The propagations must be symmetric."""
        optimizer = torch.optim.Adam(self.parameters(), lr=LEARNING_RATE, fused=True)
        lowest, best_epoch, best, size = math.inf, 0, self.state_dict(), x.shape[0]
        with progress("STABLE's encoder", epochs, "epoch", delay=1) as bar:
            for epoch in range(epochs):
                loss = self.loss(x, main, views, sample_indices(size, size, source).to(x.device))
                if (value := loss.item()) < lowest:
                    lowest, best_epoch = value, epoch
                    best = {name: weights.clone() for name, weights in self.state_dict().items()}
                elif epoch - best_epoch >= PATIENCE:
                    break
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                bar.update()
        self.load_state_dict(best)
        self.requires_grad_(False)


class _Shuffled(torch.autograd.Function):
    """Rows in another order. The gradient is a reordering too, where indexing's is a slower sum."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, order: Tensor) -> Tensor:
        ctx.order = order
        return rows.index_select(0, order)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return grad.index_select(0, ctx.order.argsort()), None


class _Rectified(torch.autograd.Function):
    """ReLU(propagation @ projected + bias) times `direction`, or without one the sum of its rows.

    Either way the gradient before the ReLU is an outer product under a mask, which need not be formed.
    """

    @staticmethod
    def forward(ctx: Any, propagation: SparseMatrix, projected: Tensor, bias: Tensor, direction: Tensor | None) -> Any:
        states = (propagation @ projected).add_(bias).relu_()
        ctx.kept = propagation, states, direction
        return states.sum(0) if direction is None else states @ direction

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor, Tensor | None]:
        propagation, states, direction = ctx.kept
        del ctx.kept
        by_node, by_column = (grad.new_ones(len(states)), grad) if direction is None else (grad, direction)
        for_direction = None if direction is None else grad @ states
        mask = states.gt_(0)
        for_projected = (propagation.scaled(columns=by_node) @ mask).mul_(by_column)
        return None, for_projected, (by_node @ mask) * by_column, for_direction
