"""Training a stand-in by ridge regression, and the gradient through that training.

The weights solve H W = Zᵀ Y, with Z the training nodes' spread features and H = Zᵀ Z + penalty. So no steps of
training need be unrolled: one more system with the same H gives the exact derivative. Z is never formed.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.attacks.adaptive.adjacency import Adjacency
from graphsiege.attacks.adaptive.stand_ins import StandIn
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Task
from graphsiege.numerics.randomness import generator
from graphsiege.numerics.sparse import SparseMatrix

LinearMap = Callable[[Tensor], Tensor]

TOLERANCE = 0.02
# The penalty, in units of a row's squared length over the root of the number of rows.
# A weaker one lets the search win by tricks that no trained network falls for.
PENALTY = 0.125
# Adam moves the weights of rare features as fast as those of common ones. Shrinking the common ones mimics that.
COLUMN_POWER = -0.25
COLUMN_FLOOR = 5
SKETCH_WIDTH = 16


def conjugate_gradients(times: LinearMap, wanted: Tensor, start: Tensor, steps: int) -> Tensor:
    """The solution of times(solution) = wanted, for a positive definite map."""
    solution, residual = start, wanted - times(start)
    direction, size = residual, residual.square().sum()
    enough = TOLERANCE**2 * wanted.square().sum()
    if not enough:
        return torch.zeros_like(start)
    for _ in range(steps):
        if size <= enough:
            break
        image = times(direction)
        length = size / (direction * image).sum()
        solution, residual = solution + length * direction, residual - length * image
        before, size = size, residual.square().sum()
        direction = residual + size / before * direction
    return solution


def _inputs(x: SparseMatrix) -> SparseMatrix:
    """The features with a constant column for the bias, rescaled."""
    nodes, (size, width) = torch.arange(x.shape[0], device=x.device), x.shape
    rows, columns = torch.cat([x.row, nodes]), torch.cat([x.col, torch.full_like(nodes, width)])
    x = SparseMatrix.from_entries(rows, columns, torch.cat([x.values, x.values.new_ones(size)]), (size, width + 1))
    return x.scaled(columns=(x.column_sums(x.values.square()) + COLUMN_FLOOR) ** COLUMN_POWER)


class Ridge:
    """A stand-in with its weights. Each training starts from the last, since the graph has hardly changed."""

    def __init__(self, stand_in: StandIn, task: Task, clean: Adjacency, steps: int) -> None:
        """`steps` bounds the solver's."""
        self.stand_in, self.train, self.steps = stand_in, task.train, steps
        self.x = _inputs(task.graph.x)
        labels = one_hot(task.train_labels, task.num_classes).to(self.x.values)
        self.targets = labels - 1 / task.num_classes
        importance = 1 / labels.sum(0)[task.train_labels] if task.balanced else torch.ones_like(labels[:, 0])
        self.importance = (importance / importance.sum())[:, None]
        self.weights = self.adjoint = labels.new_zeros(self.x.shape[1], stand_in.weight_matrices, task.num_classes)
        self.penalty = stand_in.caution * PENALTY * self._squared_row_length(clean) / len(labels) ** 0.5
        self.fit(clean)

    @torch.no_grad()
    def _squared_row_length(self, adjacency: Adjacency) -> float:
        """The mean over the rows of Z, estimated with random weights."""
        shape = (*self.weights.shape[:2], SKETCH_WIDTH)
        noise = torch.randn(shape, generator=generator(0), device="cpu").to(self.weights)
        return max(self._scores(adjacency, noise)[self.train].square().mean().item(), 1e-12)

    def _scores(self, adjacency: Adjacency, weights: Tensor) -> Tensor:
        scores = self.stand_in.scores(adjacency, *(self.x @ weights).unbind(1))
        if scores.shape != (wanted := (self.x.shape[0], weights.shape[2])):
            raise InputError(f"the stand-in must keep the shape {wanted} of its input, not make {tuple(scores.shape)}")
        return scores

    def scores(self, adjacency: Adjacency) -> Tensor:
        """[nodes, classes] with the weights as they are."""
        return self._scores(adjacency, self.weights)

    def fit(self, adjacency: Adjacency) -> None:
        self.weights = self._solved(adjacency, self._on_all_nodes(self.targets), self.weights)

    def through_training(self, adjacency: Adjacency, scores: Tensor, loss: Tensor) -> Tensor:
        """A term whose gradient by the graph is what `loss`, a function of `scores`, gains by retraining."""
        (by_scores,) = torch.autograd.grad(loss, scores, retain_graph=True)
        self.adjoint = self._solved(adjacency, by_scores, self.adjoint)
        errors = scores.index_select(0, self.train) - self.targets
        return -(self.importance * errors * self._scores(adjacency, self.adjoint).index_select(0, self.train)).sum()

    def _on_all_nodes(self, rows: Tensor) -> Tensor:
        """The training nodes' rows times their importance, and zeros for the other nodes."""
        return rows.new_zeros(self.x.shape[0], rows.shape[1]).index_copy_(0, self.train, self.importance * rows)

    @torch.no_grad()
    def _solved(self, adjacency: Adjacency, by_scores: Tensor, start: Tensor) -> Tensor:
        """H⁻¹ times the gradient by the weights that belongs to the gradient `by_scores`."""
        # The gradient of a linear map is its transpose, so a stand-in need not spell that out.
        projected = start.new_zeros(self.x.shape[0], *start.shape[1:]).requires_grad_()
        with torch.enable_grad():
            scores = self.stand_in.scores(adjacency, *projected.unbind(1))

        def transposed(signal: Tensor) -> Tensor:
            return self.x.T @ torch.autograd.grad(scores, projected, signal, retain_graph=True)[0]

        def curvature(weights: Tensor) -> Tensor:
            rows = self._scores(adjacency, weights).index_select(0, self.train)
            return transposed(self._on_all_nodes(rows)).add_(weights, alpha=self.penalty)

        return conjugate_gradients(curvature, transposed(by_scores), start, self.steps)
