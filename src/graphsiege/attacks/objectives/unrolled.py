"""Metattack's inner training, and the exact gradient through it, without autograd.

The model is logits = Z W₁ W₂, where Z holds the training rows of Â²X. Every gradient of W₁ lies in the row
space of Z, so W₁ = W₁⁰ + Zᵀ Bᵀ, and with K = Z Zᵀ the hidden layer is H = (Z W₁⁰)ᵀ + B K. So the steps need only
the *state* [H | B | W₂], a matrix of hidden x (2 |S| + classes). With E the errors of the probabilities, a step
moves H along W₂ E K, B along W₂ E, and W₂ along H Eᵀ.

Nodes are on the last axis throughout, because a softmax along a short last axis is slow.
"""

from dataclasses import dataclass
from functools import cached_property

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
        (size, width), classes = z.shape, second.shape[1]
        # Forming K pays only while it is smaller than the two products that it replaces.
        self.kernel = z @ z.T if size < 2 * width else None
        self.states = z.new_empty(descent.steps + 1, len(second), 2 * size + classes)
        self.errors = z.new_empty(descent.steps, classes, 2 * size)
        """[E K | E] at each step."""
        self.probabilities: list[Tensor] = []
        start = first.T @ z.T
        torch.cat([start, torch.zeros_like(start), second], 1, out=self.states[0])
        self._train(labels.T.contiguous())
        _, self.mixing, self.second = self._parts(self.states[-1])
        self.first = first.addmm(z.T, self.mixing.T)
        self.weights = self.first @ self.second

    def _parts(self, states: Tensor) -> tuple[Tensor, ...]:
        """H, B and W₂."""
        return states.tensor_split([len(self.z), 2 * len(self.z)], -1)

    def _kernel_operands(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Two matrices whose product is rows @ K."""
        return (rows @ self.z, self.z.T) if self.kernel is None else (rows, self.kernel)

    @cached_property
    def _steps(self) -> list[tuple[Tensor, ...]]:
        """For each step H, W₂, [E K | E], E K and E. Taking all views at once keeps them out of the loops."""
        hiddens, _, seconds = self._parts(self.states[:-1])
        return list(zip(hiddens, seconds, self.errors, *self.errors.chunk(2, -1), strict=True))

    def _train(self, labels: Tensor) -> None:
        momentum, rate = self.descent.momentum, self.descent.lr / len(self.z)
        states, velocity = self.states.unbind(), torch.zeros_like(self.states[0])
        first_velocity, second_velocity = velocity.tensor_split([2 * len(self.z)], 1)
        for step, (hidden, second, errors, kernel_error, error) in enumerate(self._steps):
            self.probabilities.append(torch.mm(second.T, hidden).softmax(0))
            torch.sub(self.probabilities[-1], labels, out=error)
            torch.mm(*self._kernel_operands(error), out=kernel_error)
            first_velocity.addmm_(second, errors, beta=momentum)
            second_velocity.addmm_(hidden, error.T, beta=momentum)
            torch.add(states[step], velocity, alpha=-rate, out=states[step + 1])

    def backward(self, by_weights: Tensor) -> Tensor:
        """∂ℓ/∂Z, given ∂ℓ/∂(W₁W₂) of the trained weights. `by_x` is the derivative of ℓ by x."""
        z, momentum, rate = self.z, self.descent.momentum, self.descent.lr / len(self.z)
        by_first = by_weights @ self.second.T
        by_state = torch.cat([torch.zeros_like(self.mixing), by_first.T @ z.T, self.first.T @ by_weights], 1)
        by_hidden, _, by_second = self._parts(by_state)
        # This and what follows from it are held without their factor −rate, which the updates of by_state put back.
        by_velocity, by_errors = torch.zeros_like(by_state), torch.empty_like(self.errors)
        by_first_velocity, by_second_velocity = by_velocity.tensor_split([2 * len(z)], 1)
        by_steps = list(zip(by_errors, *by_errors.chunk(2, -1), strict=True))
        for step, (hidden, second, errors, _, error) in reversed(list(enumerate(self._steps))):
            by_both, by_kernel_error, by_error = by_steps[step]
            torch.add(by_state, by_velocity, alpha=momentum, out=by_velocity)
            torch.mm(second.T, by_first_velocity, out=by_both)
            by_error = by_error.addmm(*self._kernel_operands(by_kernel_error)).addmm_(by_second_velocity.T, hidden)
            by_logits = torch._softmax_backward_data(by_error, self.probabilities[step], 0, z.dtype)
            by_hidden.addmm_(second, by_logits, alpha=-rate).addmm_(by_second_velocity, error, alpha=-rate)
            by_second.addmm_(by_first_velocity, errors.T, alpha=-rate).addmm_(hidden, by_logits.T, alpha=-rate)
        by_z = (self.mixing.T @ by_first.T).addmm_(by_hidden.T, self.initial.T)
        # The derivative by K is −rate · leftᵀ right.
        left, right = self.errors.flatten(0, 1)[:, len(z) :], by_errors.flatten(0, 1)[:, : len(z)]
        if self.kernel is None:
            return by_z.addmm_(left.T, right @ z, alpha=-rate).addmm_(right.T, left @ z, alpha=-rate)
        by_kernel = left.T @ right
        return by_z.addmm_(by_kernel + by_kernel.T, z, alpha=-rate)
