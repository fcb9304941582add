"""Metattack's inner training, and the exact gradient through it, without autograd.

The model is logits = Z W₁ W₂, where Z holds the training rows of Â²X. Every gradient of W₁ lies in the row
space of Z, so W₁ = W₁⁰ + Zᵀ B, and with K = Z Zᵀ all steps run on matrices of |S| x hidden.
Nodes are on the last axis throughout, because a softmax along a short last axis is slow.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Descent:
    """Gradient descent with momentum on the mean cross-entropy."""

    steps: int = 100
    lr: float = 0.1
    momentum: float = 0.9


class UnrolledTraining:
    """Trains on `z` [S, d] and one-hot `labels` [S, classes], from `first` [d, hidden] and `second`."""

    def __init__(self, z: Tensor, labels: Tensor, first: Tensor, second: Tensor, descent: Descent) -> None:
        self.z, self.initial, self.descent = z, first, descent
        size, width = z.shape
        # Forming K pays only while it is smaller than the two products that it replaces.
        self.kernel = z @ z.T if size < 2 * width else None
        self.history = []
        labels, start = labels.T.contiguous(), first.T @ z.T
        mixing, mixing_velocity = torch.zeros_like(start), torch.zeros_like(start)
        second_velocity, rate = torch.zeros_like(second), descent.lr / size
        for _ in range(descent.steps):
            hidden = self._add_kernel_product(start, mixing)
            probabilities = torch.mm(second.T, hidden).softmax(0)
            error = probabilities - labels
            self.history.append((mixing, second, hidden, probabilities, error))
            mixing_velocity.addmm_(second, error, beta=descent.momentum)
            second_velocity.addmm_(hidden, error.T, beta=descent.momentum)
            mixing = mixing.add(mixing_velocity, alpha=-rate)
            second = second.add(second_velocity, alpha=-rate)
        self.mixing, self.second = mixing, second
        self.first = first.addmm(z.T, mixing.T)
        self.weights = self.first @ second

    def _add_kernel_product(self, base: Tensor, rows: Tensor) -> Tensor:
        if self.kernel is None:
            return base.addmm(rows @ self.z, self.z.T)
        return base.addmm(rows, self.kernel)

    def backward(self, by_weights: Tensor) -> Tensor:
        """∂ℓ/∂Z, given ∂ℓ/∂(W₁W₂) of the trained weights. `by_x` is the derivative of ℓ by x."""
        z, momentum, rate = self.z, self.descent.momentum, self.descent.lr / len(self.z)
        by_first, by_second = by_weights @ self.second.T, self.first.T @ by_weights
        by_mixing = by_first.T @ z.T
        # Both are held without their factor −rate, which the products below put back.
        by_mixing_velocity, by_second_velocity = torch.zeros_like(by_mixing), torch.zeros_like(by_second)
        by_hiddens = []
        for _, second, hidden, probabilities, error in reversed(self.history):
            by_mixing_velocity = by_mixing.add(by_mixing_velocity, alpha=momentum)
            by_second_velocity = by_second.add(by_second_velocity, alpha=momentum)
            by_error = torch.mm(second.T, by_mixing_velocity).addmm_(by_second_velocity.T, hidden)
            by_logits = by_error.mul_(probabilities)
            by_logits.addcmul_(probabilities, by_logits.sum(0), value=-1)
            by_hidden = torch.mm(second, by_logits).addmm_(by_second_velocity, error, beta=-rate, alpha=-rate)
            by_second.addmm_(by_mixing_velocity, error.T, alpha=-rate).addmm_(hidden, by_logits.T, alpha=-rate)
            by_mixing = self._add_kernel_product(by_mixing, by_hidden)
            by_hiddens.append(by_hidden)
        by_start = torch.stack(by_hiddens[::-1])
        by_z = (self.mixing.T @ by_first.T).addmm_(by_start.sum(0).T, self.initial.T)
        hiddens, mixings = by_start.flatten(0, 1), torch.cat([step[0] for step in self.history])
        if self.kernel is None:
            return by_z.addmm_(hiddens.T, mixings @ z).addmm_(mixings.T, hiddens @ z)
        by_kernel = hiddens.T @ mixings
        return by_z.addmm_(by_kernel + by_kernel.T, z)
