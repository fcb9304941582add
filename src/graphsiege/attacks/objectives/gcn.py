"""The loss of a trained two-layer GCN, and its gradient by every pair of nodes."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphsiege.attacks.engine.factors import DenseFactor
from graphsiege.attacks.engine.scores import PairGradient
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.graph.goal import Goal, LossName


class GcnObjective:
    """The goal's loss under a GCN. `layers` holds each layer's weight and bias."""

    def __init__(self, layers: list[tuple[Tensor, Tensor]], goal: Goal, loss: LossName) -> None:
        self.layers, self.goal, self.loss_name = layers, goal, loss

    def logits(self, projected: Tensor, propagate: Callable[[Tensor], Tensor], mask: Tensor | int = 1) -> Tensor:
        """From the features times the first weights. `mask` is a dropout mask for the hidden layer."""
        (_, first_bias), (second, second_bias) = self.layers
        hidden = (propagate(projected) + first_bias).relu() * mask
        return propagate(hidden @ second) + second_bias

    def loss(self, logits: Tensor) -> Tensor:
        return self.goal.loss(logits, self.loss_name)

    def value(self, state: Snapshot) -> float:
        return self.loss(self.logits(state.x @ self.layers[0][0], state.propagate)).item()

    @torch.enable_grad()
    def gradient(self, state: Snapshot) -> PairGradient:
        """Each product Â · signal adds (gradient by its result) · signalᵀ to the gradient by Â."""
        signals, results = [], []

        def propagate(signal: Tensor) -> Tensor:
            signals.append(signal.detach())
            results.append(state.propagate(signal).requires_grad_())
            return results[-1]

        by_results = torch.autograd.grad(self.loss(self.logits(state.x @ self.layers[0][0], propagate)), results)
        left, right = (torch.cat(parts, 1).mul_(state.scale) for parts in (by_results, signals))
        return PairGradient(state, [DenseFactor(left, right)])
