"""From the gradient by some rows of the embedding Â^hops X to the factors of the gradient by Â.

With G = ∂L/∂(Â^hops X), nonzero in the rows S only, and M = G Xᵀ:  ∂L/∂Â = Σ_k Â^k M Â^(hops−1−k).
"""

import torch
from torch import Tensor

from graphsiege.attacks.engine.factors import DenseFactor, Factor
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.numerics.memory import block_rows, require_memory
from graphsiege.numerics.sparse import Pattern, SparseMatrix, add_at, offsets

# Above this share of entries in Â[S], dot products of whole rows beat following the two-step paths from S.
FOLLOW_PATHS_SHARE = 0.008


def require_table_memory(state: Snapshot, rows: int, hops: int, method: str, instead: str) -> None:
    entries = rows * (state.num_nodes * (2 * hops + 2) + 4 * state.x.shape[1])
    require_memory(entries * state.degree.element_size(), state.degree.device, method, instead)


def require_thin_memory(state: Snapshot, rows: int, hops: int, method: str) -> None:
    entries = state.num_nodes * min(rows, state.x.shape[1]) * (2 * hops + 3) + 4 * rows * state.x.shape[1]
    require_memory(entries * state.degree.element_size(), state.degree.device, method, "lower attacker.components")


def thin_factors(state: Snapshot, nodes: Tensor, hops: int, gradient: Tensor) -> list[DenseFactor]:
    """Dense factors, with M split as (G)(Xᵀ) if there are fewer features than rows."""
    if len(nodes) > state.x.shape[1]:
        left = gradient.new_zeros(state.x.shape).index_copy_(0, nodes, gradient)
        right = state.x.dense * state.scale
    else:
        left, right = state.one_hot(nodes), (state.x @ gradient.T).mul_(state.scale)
    lefts, rights = [left.mul_(state.scale)], [right]
    for _ in range(hops - 1):
        lefts, rights = [*lefts, state.walk @ lefts[-1]], [state.walk @ rights[0], *rights]
    return list(map(DenseFactor, lefts, rights))


def table_factors(state: Snapshot, nodes: Tensor, hops: int, gradient: Tensor) -> list[Factor]:
    """Factors that are sparse on the left where they can be, which makes their rows cheap and their bounds tight."""
    # table[k] is the partner of Â^k, so it holds M Â^(hops-1-k) r.
    table = gradient.new_empty(hops, len(nodes), state.num_nodes)
    size = block_rows(max(state.x.shape))
    for part, rows in zip(table.split(size, 1), gradient.split(size), strict=True):
        signal = (state.x @ rows.T).mul_(state.scale)
        for k in reversed(range(hops)):
            part[k].copy_(signal.T)
            signal = state.walk @ signal if k else signal
    # From two hops on, r Â^k restricted to S is dense.
    far = (DenseFactor(state.influence(nodes, k).mul_(state.scale), table[k].T.contiguous()) for k in range(2, hops))
    return [NearFactor(state, nodes, table[:2]), *far]


class NearFactor:
    """F = r[:, S] @ table[0] + (r Â)[:, S] @ table[1], whose left sides are sparse. There may be no table[1]."""

    def __init__(self, state: Snapshot, nodes: Tensor, table: Tensor) -> None:
        self.table, self.right = table, table.flatten(0, 1)
        self.scale = state.scale.index_select(0, nodes)[:, 0]
        self.edges, self.places = state.looped.pattern.select(nodes)
        self.weights = self.scale.index_select(0, self.edges.row)
        self.step = SparseMatrix(self.edges, self.weights / state.degree.index_select(0, self.edges.col))
        parts = [(torch.ones_like(nodes), nodes, self.scale), (self.edges.counts, self.edges.col, self.step.values)]
        counts, col, values = (torch.cat(part) for part in zip(*parts[: len(table)], strict=True))
        self.left = SparseMatrix(Pattern(offsets(counts), col, (len(counts), state.num_nodes)), values).T

    def on(self, pattern: Pattern) -> Tensor:
        """`pattern` must be that of A + I."""
        values = self._two_steps(pattern) if len(self.table) > 1 else self.scale.new_zeros(len(pattern.col))
        return values.index_add_(0, self.places, self.weights * self.table[0].take(self.edges.keys))

    def _two_steps(self, pattern: Pattern) -> Tensor:
        step, table = self.step, self.table[1]
        if step.density > FOLLOW_PATHS_SHARE:
            return pattern.sample(step.dense.T, table.T)
        paths, places = pattern.select(step.col)
        found = table.view(-1).index_select(0, (step.row * table.shape[1]).index_select(0, paths.row).add_(paths.col))
        values = found.new_zeros(len(pattern.col))
        return add_at(values, places, found.mul_(step.values.index_select(0, paths.row)))

    def add_rows(self, nodes: Tensor, total: Tensor | None) -> Tensor:
        # Transposing first is twice as fast as adding a strided view.
        rows = (self.left @ self.right.index_select(1, nodes)).T.contiguous().add_(self.left.rows(nodes) @ self.right)
        return rows if total is None else total.add_(rows)

    def row_bounds(self) -> Tensor:
        # No entry of the left side is negative.
        return (self.left @ self.right.amax(1, keepdim=True))[:, 0]
