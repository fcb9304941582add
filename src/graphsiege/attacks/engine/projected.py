"""Projected gradient ascent (Xu et al., IJCAI 2019) over one variable s in [0, 1] for each pair.

The projection zeroes all but a few thousand variables, so only those are stored, and the gradient's row bounds
say where others could enter. The result is that of the dense algorithm.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.attacks.engine.best import BLOCK_ENTRIES, FIRST_ROWS, addition_bounds
from graphsiege.attacks.engine.scores import PairGradient
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.rules import Rules
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix

SHIFT_TOLERANCE = 1e-5


def projection_shift(values: Tensor, budget: int, at_least: float = 0.0) -> float:
    """The smallest μ from `at_least` for which clip(values − μ, 0, 1) sums to no more than the budget."""

    def fits(shift: float) -> bool:
        return bool((values - shift).clamp_(0, 1).sum() <= budget)

    if fits(at_least):
        return at_least
    low, high = at_least, values.max().item()
    for _ in range(math.ceil(math.log2(max(1, (high - low) / SHIFT_TOLERANCE)))):
        middle = (low + high) / 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high


@dataclass(frozen=True, eq=False)
class Relaxation:
    """The pairs [k, 2] whose variable is above zero, and those variables."""

    pairs: Tensor
    weights: Tensor

    def matrix(self, size: int, signs: Tensor | int = 1) -> SparseMatrix:
        values = (self.weights * signs).repeat_interleave(2)
        return SparseMatrix.from_entries(self.pairs.flatten(), self.pairs.flip(1).flatten(), values, (size, size))

    def above(self, floor: float) -> "Relaxation":
        kept = (self.weights > floor).nonzero()[:, 0]
        return Relaxation(self.pairs.index_select(0, kept), self.weights.index_select(0, kept))


class ProjectedSearch:
    def __init__(self, graph: Graph, constraints: Constraints, budget: int) -> None:
        self.graph, self.constraints, self.budget = graph, constraints, budget
        self.rules = Rules(graph, constraints)
        self.clean = Snapshot.of(graph)
        self.relaxation = Relaxation(graph.edges[:0], graph.adjacency.values[:0])
        self.state = self.clean

    def step(self, gradient: PairGradient, size: float) -> None:
        """s ← Π(s + size · ∇), with the gradient taken at `state`."""
        moved = self._moved_on_edges(gradient, size)
        shift = projection_shift(moved.weights, self.budget)
        bounds, order = (addition_bounds(gradient.bounds(), self.rules) * size).sort(descending=True)
        rank, start, rows = order.argsort(), 0, FIRST_ROWS
        while len(nodes := order[start : start + rows][bounds[start : start + rows] > shift]):
            block = self.rules.mask_additions(nodes, gradient.rows(nodes))
            live = (block.amax(1) > shift / size).nonzero()[:, 0]
            row, col = (block[live] > shift / size).nonzero(as_tuple=True)
            values, row = block[live[row], col] * size, nodes[live[row]]
            new = (rank[row] < rank[col]) & ~self.state.looped.has(row, col)
            pairs = torch.stack([row[new], col[new]], 1).sort(1).values
            moved = Relaxation(torch.cat([moved.pairs, pairs]), torch.cat([moved.weights, values[new]]))
            # More candidates can only raise the shift, so whatever falls below it now is out for good.
            shift = projection_shift(moved.weights, self.budget, shift)
            moved = moved.above(shift)
            start, rows = start + rows, max(FIRST_ROWS, BLOCK_ENTRIES // len(order))
        moved = moved.above(shift)
        self.relaxation = Relaxation(moved.pairs, (moved.weights - shift).clamp_(max=1))
        signs = 1 - 2 * self.graph.has_edges(moved.pairs)
        looped = self.clean.looped + self.relaxation.matrix(self.graph.num_nodes, signs)
        self.state = Snapshot(looped, self.clean.x, self.clean.x_t)

    def _moved_on_edges(self, gradient: PairGradient, size: float) -> Relaxation:
        """The unprojected step of the clean edges and of the pairs that are partly added."""
        looped = self.state.looped
        upper = (looped.row < looped.col).nonzero()[:, 0]
        row, col, weight, slopes = (
            part.index_select(0, upper) for part in (looped.row, looped.col, looped.values, gradient.on_edges())
        )
        pairs, added = torch.stack([row, col], 1), weight + size * slopes
        moved = Relaxation(pairs, torch.where(self.clean.looped.has(row, col), 1 - added, added)).above(0)
        return Relaxation(moved.pairs, moved.weights * self.rules.allows(moved.pairs)).above(0)

    def best_rounding(self, value: Callable[[Snapshot], float], draws: int, source: torch.Generator) -> Flips:
        """The best of the largest variables and of the Bernoulli draws that fit the budget."""
        weights, order = self.relaxation.weights.sort(descending=True, stable=True)
        pairs = self.relaxation.pairs[order]
        samples = torch.rand(draws, len(pairs), generator=source, device="cpu").to(weights) < weights
        choices = [pairs, *(pairs[sample] for sample in samples if sample.sum() <= self.budget)]
        candidates = [Flips(Rules(self.graph, self.constraints).accept(choice, self.budget)) for choice in choices]
        return max(candidates, key=lambda flips: value(self.clean.after(flips)))
