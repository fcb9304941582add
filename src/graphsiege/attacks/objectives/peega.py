"""PEEGA's loss (Li et al., Eq. 8), as a function of the embedding's rows.

    L = Σ_v [ dist(Ĥ_v, H_v) + lam Σ_u dist(Ĥ_v, H_u) ],    dist(a, b) = ‖a − b + SHIFT‖_p

H is the clean embedding, Ĥ the current one, and u runs over the clean neighbours of v.
"""

import torch
from torch import Tensor

from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.numerics.memory import block_rows
from graphsiege.numerics.sparse import Pattern, SparseMatrix

# Eq. 8 has a kink wherever Ĥ equals H, which at the start is everywhere. The shift of PyTorch's
# pairwise_distance picks the subgradient there; with a subgradient of 0 the attack is far weaker.
SHIFT = 1e-6


class PeegaLoss:
    """The loss over `nodes`. Methods name a node by its slot in that list."""

    def __init__(self, state: Snapshot, nodes: Tensor, hops: int, lam: float, p: float) -> None:
        self.p = p
        terms = state.looped.rows(nodes)
        terms = terms.with_values(terms.values.masked_fill(terms.col != nodes[terms.row], lam))
        self.terms, anchors = terms.filtered(terms.values != 0).compacted()
        # One table of rows, so that a sparse product can form the differences in a single pass.
        clean = state.embed(anchors, hops)
        own = clean[torch.searchsorted(anchors, nodes)]
        self.table = torch.cat([own, clean, clean.new_full((1, clean.shape[1]), SHIFT)])
        self.embedding = self.table[: len(nodes)]

    def gradient(self, slots: Tensor) -> Tensor:
        """∂L/∂Ĥ in the given rows, at the current `embedding`."""
        per_slot = max(1, len(self.terms.values) // len(self.embedding))
        size = block_rows(per_slot * self.table.shape[1])
        return torch.cat([self._gradient(some) for some in slots.split(size)])

    def move(self, slots: Tensor, rows: Tensor, gradient: Tensor) -> Tensor:
        """Sets those rows of the embedding, and returns the same rows of the gradient, which was `gradient`."""
        old = self.embedding.index_select(0, slots)
        self.embedding.index_copy_(0, slots, rows)
        if self.p != 1:
            return self.gradient(slots)
        # Under the 1-norm each entry has its own slope, and a flip moves few entries of the rows that it reaches.
        moved, width = (rows != old).flatten().nonzero()[:, 0], rows.shape[1]
        terms = self.terms.rows(slots.index_select(0, moved // width))
        places = (moved % width + len(self.embedding) * width).index_select(0, terms.row).add_(terms.col, alpha=width)
        differences = rows.take(moved).index_select(0, terms.row) - self.table.view(-1).index_select(0, places)
        slopes = terms.with_values(differences.add_(SHIFT).sign_().mul_(terms.values)).row_sums()
        rows = gradient.index_select(0, slots)
        rows.view(-1).index_copy_(0, moved, slopes)
        return rows

    def _gradient(self, slots: Tensor) -> Tensor:
        terms = self.terms.rows(slots)
        count, rows = len(terms.values), len(self.table)
        counter = torch.arange(count + 1, device=slots.device)
        operands = [slots[terms.row], terms.col + len(self.embedding), torch.full_like(terms.col, rows - 1)]
        signs = self.table.new_tensor([1, -1, 1]).repeat(count)
        subtract = SparseMatrix(Pattern(3 * counter, torch.stack(operands, 1).flatten(), (count, rows)), signs)
        slopes, weights = _norm_slopes(subtract @ self.table, self.p)
        add_up = Pattern(terms.pattern.crow, counter[:-1], (len(slots), count))
        return SparseMatrix(add_up, terms.values * weights) @ slopes


def _norm_slopes(differences: Tensor, p: float) -> tuple[Tensor, Tensor | float]:
    """The gradient of each row's p-norm, as rows times a weight for each. Overwrites `differences`."""
    if p == 1:
        return differences.sign_(), 1.0
    norms = torch.linalg.vector_norm(differences, p, dim=1).clamp_(min=SHIFT**2)
    if p == 2:
        return differences, norms.reciprocal_()
    return differences.sign() * differences.abs_().div_(norms[:, None]).pow_(p - 1), 1.0
