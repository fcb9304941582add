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
        self.clean = state.embed(anchors, hops)
        self.clean_rows = self.clean[torch.searchsorted(anchors, nodes)]

    def gradient(self, slots: Tensor, rows: Tensor) -> Tensor:
        """∂L/∂Ĥ for those slots, whose embeddings are `rows`."""
        per_slot = max(1, len(self.terms.values) // len(self.clean_rows))
        size = block_rows(per_slot * rows.shape[1])
        if len(slots) <= size:
            return self._gradient(slots, rows)
        return torch.cat(list(map(self._gradient, slots.split(size), rows.split(size))))

    def _gradient(self, slots: Tensor, rows: Tensor) -> Tensor:
        terms = self.terms.rows(slots)
        differences = rows.index_select(0, terms.row).sub_(self.clean.index_select(0, terms.col)).add_(SHIFT)
        slopes, weights = _norm_slopes(differences, self.p)
        add_up = Pattern(terms.pattern.crow, torch.arange(len(slopes), device=slots.device), (len(slots), len(slopes)))
        return SparseMatrix(add_up, terms.values * weights) @ slopes


class SignSums:
    """The gradient under the 1-norm. Each entry is a sum of signs, and stays as it is until one of them changes."""

    def __init__(self, loss: PeegaLoss) -> None:
        self.loss, self.seen = loss, loss.clean_rows.clone()
        self.slopes = loss.gradient(torch.arange(len(self.seen), device=self.seen.device), self.seen)
        # How far an entry can move from where it was last `seen` without a change of sign. 0 until it first moves.
        self.slack = torch.zeros_like(self.seen)

    def gradient(self, slots: Tensor, rows: Tensor) -> Tensor:
        """As `PeegaLoss.gradient`."""
        excess = self.seen.index_select(0, slots).sub_(rows).abs_().sub_(self.slack.index_select(0, slots))
        moved, width = excess.relu_().view(-1).nonzero()[:, 0], rows.shape[1]
        slot, column, values = slots.index_select(0, moved // width), moved % width, rows.take(moved)
        terms = self.loss.terms.rows(slot)
        anchors = self.loss.clean.view(-1).index_select(
            0, column.index_select(0, terms.row).add_(terms.col, alpha=width)
        )
        differences = values.index_select(0, terms.row).sub_(anchors).add_(SHIFT)
        slack = torch.full_like(values, torch.inf).scatter_reduce_(0, terms.row, differences.abs(), "amin")
        slopes = terms.with_values(differences.sign_().mul_(terms.values)).row_sums()
        places = column.add_(slot, alpha=width)
        for table, new in ((self.seen, values), (self.slack, slack), (self.slopes, slopes)):
            table.view(-1).index_copy_(0, places, new)
        return self.slopes.index_select(0, slots)


def _norm_slopes(differences: Tensor, p: float) -> tuple[Tensor, Tensor | float]:
    """The gradient of each row's p-norm, as rows times a weight for each. Overwrites `differences`."""
    if p == 1:
        return differences.sign_(), 1.0
    norms = torch.linalg.vector_norm(differences, p, dim=1).clamp_(min=SHIFT**2)
    if p == 2:
        return differences, norms.reciprocal_()
    return differences.sign() * differences.abs_().div_(norms[:, None]).pow_(p - 1), 1.0
