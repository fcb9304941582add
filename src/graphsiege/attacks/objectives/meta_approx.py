"""A-Meta's gradient: the sum, over the steps of a training, of the gradients with that step's weights held fixed.

All of it but the softmax is linear in the weights, and their path is smooth. So the products with the graph are
taken for the few directions that span the path, and not for each step.
"""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from graphsiege.attacks.engine.scores import FeatureGradient, PairGradient
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.objectives.meta import HOPS, direct_factor, initial_weights
from graphsiege.graph.flips import Flips

# A direction is left out if its part is below this many rounding errors of the largest one's.
ROUNDING_ERRORS = 32
SUMS_PER_STEP = 8
# The softmax of all steps is taken for so many entries at a time that they stay in the processor's cache.
BLOCK_ENTRIES = 2**17
ADAM_DEFAULTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}


def _matters(sizes: Tensor, dtype: torch.dtype) -> Tensor:
    return ~(sizes < sizes.max() * ROUNDING_ERRORS * torch.finfo(dtype).eps)


def spanning_basis(path: Tensor) -> Tensor:
    """Orthonormal columns [steps, k] that span the columns of `path` [steps, width], but for rounding."""
    # Sums of the columns span the same few directions as the columns, if there are many more sums than steps.
    count = SUMS_PER_STEP * len(path)
    precise = torch.constant_pad_nd(path, (0, -path.shape[1] % count)).view(len(path), -1, count).sum(1).double()
    # What is not finite is reported once it reaches the gradient.
    squares, directions = torch.linalg.eigh((precise @ precise.T).nan_to_num_(0, 0, 0))
    return directions[:, _matters(squares.clamp(min=0).sqrt(), path.dtype)].to(path)


def adam_path(z: Tensor, labels: Tensor, first: Tensor, second: Tensor, steps: int, lr: float) -> Tensor:
    """(W₁W₂)ᵀ before each step of Adam on the cross-entropy of Z W₁ W₂, as [steps, classes, features]."""
    # Both weights are held transposed, since products and softmax are slow along a short last axis. They share one
    # vector, so that a step of Adam is one operation.
    weights, labels = torch.cat([first.T.flatten(), second.T.flatten()]), labels.T.contiguous()
    gradient, mean, variance = (torch.zeros_like(weights) for _ in range(3))
    (first, second), (by_first, by_second) = (
        (vector[: first.numel()].view(first.T.shape), vector[first.numel() :].view(second.T.shape))
        for vector in (weights, gradient)
    )
    path, count = z.new_empty(steps, len(labels), z.shape[1]), z.new_zeros((), dtype=torch.float32)
    for product in path:
        torch.mm(second, first, out=product)
        by_product = (product @ z.T).softmax(0).sub_(labels).div_(len(z)) @ z
        torch.mm(second.T, by_product, out=by_first)
        torch.mm(by_product, first.T, out=by_second)
        adam([weights], [gradient], [mean], [variance], [], [count], fused=True, lr=lr, **ADAM_DEFAULTS)
    return path


class ApproximateObjective:
    """`labels` are one-hot, for all nodes, and `node_weights` says how much each node counts in the attacker's loss."""

    def __init__(
        self,
        state: Snapshot,
        train: Tensor,
        labels: Tensor,
        node_weights: Tensor,
        *,
        hidden: int,
        steps: int,
        lr: float,
        seed: int,
    ) -> None:
        self.state, self.train, self.labels, self.node_weights = state, train, labels, node_weights
        self.widths = (state.x.shape[1], hidden, labels.shape[1])
        self.steps, self.lr, self.seed = steps, lr, seed

    def apply(self, flips: Flips) -> None:
        self.state = self.state.after(flips)

    def gradients(self, step: int) -> tuple[PairGradient, FeatureGradient]:
        state, z = self.state, self.state.embed(self.train, HOPS)
        first, second = initial_weights(z, self.widths, self.seed, step)
        path = adam_path(z, self.labels[self.train], first, second, self.steps, self.lr)
        basis = spanning_basis(path.flatten(1))
        weights = torch.tensordot(basis.T, path, 1)
        logits = state.propagate(state.x @ weights.flatten(0, 1).T, HOPS)
        by_logits = self._by_logits(basis, logits)
        # The errors are smooth too, so only about half of the directions count in their product with the weights.
        kept = _matters(weights.flatten(1).norm(dim=1) * by_logits.flatten(1).norm(dim=1), z.dtype)
        weights, by_logits = weights[kept], by_logits[kept]
        # A node's errors add up to 0, so the last class can be folded into the others.
        weights, by_logits = (weights[:, :-1] - weights[:, -1:]).flatten(0, 1), by_logits[:, :-1].flatten(0, 1)
        by_logits = by_logits.T.contiguous()
        projected = state.x @ weights.T
        pairs = PairGradient(state, [direct_factor(state, projected, state.propagate(projected), by_logits)])
        return pairs, FeatureGradient(state, HOPS, self.train[:0], weights[:0], by_logits, weights)

    def _by_logits(self, basis: Tensor, logits: Tensor) -> Tensor:
        """From the logits [nodes, directions · classes] to the loss's derivative [directions, classes, nodes]."""
        classes, parts = self.labels.shape[1], []
        size = max(1, BLOCK_ENTRIES // (len(basis) * classes))
        for some, labels in zip(logits.split(size), self.labels.split(size), strict=True):
            at_steps = torch.tensordot(basis, some.T.reshape(-1, classes, len(some)), 1)
            parts.append(torch.tensordot(basis.T, at_steps.softmax(1).sub_(labels.T.contiguous()), 1))
        return torch.cat(parts, 2).mul_(self.node_weights)
