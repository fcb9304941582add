"""First-order scores of all flips, from a gradient in factored form.

Let Γ = ∂L/∂Â and r = degree^(-1/2). With F = r Γ r, the derivative of L by both directions of a pair is

    g_ij = F_ij + F_ji + t_i + t_j,    t_i = −Σ_j (A + I)_ij (F_ij + F_ji) / (2 degree_i),

where t accounts for the change of the two degrees. An addition scores g_ij and a deletion −g_ij.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.attacks.engine.best import FIRST_ROWS, Best, addition_bounds, best_deletion, best_entry
from graphsiege.attacks.engine.factors import DenseFactor, Factor
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.rules import Rules
from graphsiege.errors import InputError
from graphsiege.numerics.sparse import Pattern, SparseMatrix


def require_finite(node_term: Tensor) -> None:
    if not math.isfinite(node_term.sum().item()):
        raise InputError("the attack's gradient is not finite; scale the features to values around 1")


class PairGradient:
    """g for every pair of nodes. `factors` add up to F."""

    def __init__(self, state: Snapshot, factors: Sequence[Factor]) -> None:
        self.factors = factors
        looped = state.looped
        self._on_edges = self._on(looped.pattern)
        weighted = self._on_edges * looped.values
        both_ways = looped.with_values(weighted).row_sums() + looped.column_sums(weighted)
        self.node_term = both_ways.div_(state.degree).mul_(-0.5)
        self._edges = looped.pattern
        require_finite(self.node_term)

    def _on(self, pattern: Pattern) -> Tensor:
        first, *rest = (factor.on(pattern) for factor in self.factors)
        return sum(rest, first)

    def rows(self, nodes: Tensor) -> Tensor:
        """[nodes, N]."""
        total = None
        for factor in self.factors:
            total = factor.add_rows(nodes, total)
        assert total is not None
        return total.add_(self.node_term).add_(self.node_term.index_select(0, nodes)[:, None])

    def block(self, rows: Tensor, columns: Tensor) -> Tensor:
        """[rows, columns], for dense factors."""
        total = self.node_term[rows, None] + self.node_term[columns]
        for factor in self.factors:
            assert isinstance(factor, DenseFactor)
            total += factor.block(rows, columns)
        return total

    def at(self, pairs: Tensor) -> Tensor:
        """At the pairs [k, 2], for dense factors."""
        ends, others, size = pairs.flatten(), pairs.flip(1).flatten(), len(self.node_term)
        keys, places = (ends * size + others).unique(return_inverse=True)
        values = self._on(Pattern.from_sorted(keys // size, keys % size, (size, size)))
        return (values[places] + self.node_term[ends]).view(-1, 2).sum(1)

    def bounds(self) -> Tensor:
        """u, with g_ij ≤ u_i + u_j."""
        return sum((factor.row_bounds() for factor in self.factors), self.node_term)

    def on_edges(self) -> Tensor:
        """At every entry of A + I."""
        half = self._on_edges + self.node_term.index_select(0, self._edges.row)
        return half + half.index_select(0, self._edges.transposed[1])

    def edges_below(self, ceiling: float) -> tuple[Tensor, Tensor]:
        """The current edges [k, 2] whose g is below `ceiling`, and their g. An edge may be listed both ways."""
        edges = self._edges
        half = self._on_edges + self.node_term.index_select(0, edges.row)
        # One direction of such an edge holds at least half of g.
        places = (half < ceiling / 2).nonzero()[:, 0]
        row, col = edges.row.index_select(0, places), edges.col.index_select(0, places)
        if not len(places):
            return row.view(0, 2), half[:0]
        values = half[places] + half[torch.searchsorted(edges.keys, col * edges.shape[1] + row)]
        below = ((values < ceiling) & (row != col)).nonzero()[:, 0]
        return torch.stack([row[below], col[below]], 1), values[below]

    def best_flip(self, rules: Rules) -> Best:
        def score_rows(nodes: Tensor) -> Tensor:
            return rules.mask_additions(nodes, self.rows(nodes))

        bounds = addition_bounds(self.bounds(), rules)
        best = best_entry(score_rows, bounds, Best(-math.inf), len(bounds), FIRST_ROWS)
        edges, values = self.edges_below(-best.score)
        return best_deletion(edges, -values, rules, best)


@dataclass(frozen=True, eq=False)
class FeatureGradient:
    """∂L/∂X = Â^hops Y, where Y holds `gradient` in the rows `nodes`, plus the product `left @ right`."""

    state: Snapshot
    hops: int
    nodes: Tensor
    gradient: Tensor
    left: Tensor | None = None
    right: Tensor | None = None
    sizes: Tensor | None = None
    """The largest size in each row of `gradient`, if that is at hand."""

    def rows(self, nodes: Tensor) -> Tensor:
        weights = self.state.influence(nodes, self.hops)
        rows = SparseMatrix.from_dense(weights.index_select(0, self.nodes).T) @ self.gradient
        if self.left is not None and self.right is not None:
            rows.addmm_(weights.T @ self.left, self.right)
        return rows

    def bounds(self) -> Tensor:
        """No entry in row i is larger in size than entry i of this."""
        sizes = torch.zeros_like(self.state.degree)
        sizes.index_copy_(0, self.nodes, self.gradient.abs().amax(1) if self.sizes is None else self.sizes)
        if self.left is not None and self.right is not None:
            sizes += self.left.abs() @ self.right.abs().amax(1)
        return self.state.propagate(sizes[:, None], self.hops)[:, 0]

    def best_flip(self, rules: Rules, floor: float) -> Best:
        """Without a place if no allowed flip scores above `floor`."""

        def score_rows(nodes: Tensor) -> Tensor | None:
            scores = self.rows(nodes)
            if scores.abs().amax().item() <= floor:
                return None
            ones = self.state.x.pattern.select(nodes)[0].keys
            scores.view(-1).index_copy_(0, ones, -scores.take(ones))
            return rules.mask_features(nodes, scores)

        bounds = self.bounds().masked_fill_(~rules.active, -math.inf) if rules.limits_nodes else self.bounds()
        return best_entry(score_rows, bounds, Best(floor), self.state.x.shape[1], FIRST_ROWS)
