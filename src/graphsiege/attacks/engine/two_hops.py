"""The best edge flip for a loss on some rows of Â²X, from tables in which a flip changes only a few rows.

Those rows belong to the nodes S, and a *slot* is a position in S. With G = ∂L/∂(Â²X) and M = G Xᵀ, the F of
`scores.py` is r (Â M + M Â) r. M is zero outside the rows S, so nearly always the best pair has an end in S.
Those |S| x N pairs are all scored, and a bound rules out most of the others.
"""

import math

import torch
from torch import Tensor

from graphsiege.attacks.engine.best import Best, addition_bounds, best_deletion, best_entry, largest
from graphsiege.attacks.engine.open_pairs import OpenPairs
from graphsiege.attacks.engine.scores import require_finite
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.rules import Rules
from graphsiege.numerics.sparse import Pattern, SparseMatrix, offsets


class TwoHopTables:
    """After a flip, call `follow`, and then `set_slots` for the slots within two hops of it."""

    def __init__(self, state: Snapshot, nodes: Tensor) -> None:
        self.nodes, size, like = nodes, state.num_nodes, state.degree
        slots = torch.arange(len(nodes), device=nodes.device)
        self.slot_of = nodes.new_full((size,), -1).index_copy_(0, nodes, slots)
        self.is_inside = self.slot_of >= 0
        self.products = like.new_zeros(len(nodes), size)
        """M."""
        self.within = like.new_zeros(len(nodes), len(nodes))
        """Its columns S."""
        self.sums = torch.zeros_like(self.products)
        """r M r (A + I). Divided by the degree of its column, it is the term r M Â r of F."""
        self.degree_terms = torch.zeros_like(self.products)
        """Each slot's share of −degree · t."""
        # In double precision, since old shares are taken out of it again and again.
        self.degree_total = torch.zeros_like(like, dtype=torch.double)
        self.extremes = like.new_zeros(len(nodes), 2)
        """For each slot s, no r_j M_sj and no −r_j M_sj of a node j outside S is above these."""
        self.open: OpenPairs | None = None
        self._set_state(state)

    def _set_state(self, state: Snapshot) -> None:
        self.state, self.scale = state, state.scale.index_select(0, self.nodes)
        self.outside_scale = state.scale[:, 0].masked_fill(self.is_inside, 0)
        matrix = state.normalized
        places = self.is_inside.index_select(0, matrix.col).nonzero()[:, 0]
        slots = self.slot_of.index_select(0, matrix.col.index_select(0, places))
        pattern = Pattern.from_sorted(matrix.row.index_select(0, places), slots, (state.num_nodes, len(self.nodes)))
        self.near = SparseMatrix(pattern, matrix.values.index_select(0, places))
        """The columns S of Â."""

    def follow(self, state: Snapshot, changed: Tensor, gradient: Tensor) -> None:
        """Moves to a state in which the nodes `changed` have other edges or features. `gradient` is all of G."""
        old, products = self.state, self.products.index_select(1, changed)
        self._set_state(state)
        one_hot = state.one_hot(changed)
        before, after = (some.looped @ (one_hot * some.scale) for some in (old, state))
        around = (before + after).sum(1).nonzero()[:, 0]
        before, after = before.index_select(0, around), after.index_select(0, around)
        change = (products * self.scale) @ (after - before).T
        if state.x is not old.x:
            fresh = gradient @ state.x.rows(changed).dense.T
            change.addmm_((fresh - products) * self.scale, after.T)
            self.within = self.products.index_copy_(1, changed, fresh).index_select(1, self.nodes)
            products = fresh
        _add_columns(self.sums, around, change)
        self.extremes = self.extremes.maximum(_extremes(products * self.outside_scale.index_select(0, changed)))

    def influence(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        """Those columns of Â and of Â², dense."""
        first = self.near @ self.scale.new_zeros(len(self.nodes), len(slots)).scatter_(0, slots[None], 1)
        return first, self.state.normalized @ first

    def set_slots(self, slots: Tensor, gradient: Tensor, influence: tuple[Tensor, Tensor]) -> None:
        """`gradient` holds the new rows of G. Overwrites `influence`."""
        state, (first, second) = self.state, influence
        products = state.x @ gradient.T
        spread = state.normalized @ products
        rows = products.T.contiguous()
        self.products.index_copy_(0, slots, rows)
        self.within.index_copy_(0, slots, rows.index_select(1, self.nodes))
        self.extremes.index_copy_(0, slots, _extremes(rows * self.outside_scale))
        sums = (spread.T.contiguous() / state.scale.T).mul_(self.scale.index_select(0, slots))
        self.sums.index_copy_(0, slots, sums)
        # A node's degree enters a path of two steps from a slot at its end, at its start or in its middle.
        terms = second.mul_(products).mul_(0.5)
        terms.scatter_add_(0, self.nodes.index_select(0, slots)[None], terms.new_ones(1, len(terms)) @ terms)
        terms = terms.addcmul_(first, spread).T.contiguous()
        self.degree_total -= self.degree_terms.index_select(0, slots).sub_(terms).sum(0)
        self.degree_terms.index_copy_(0, slots, terms)

    def best_flip(self, rules: Rules) -> Best:
        self.open = self.open or OpenPairs(rules, self.nodes, self.slot_of)
        self.open.catch_up()
        scores = _Scores(self)
        score, slot, node = largest(self.open.scores(scores.inside()))
        best = Best(score, (self.open.nodes[slot], node) if score > -math.inf else None)
        return scores.best_outside(self.open.outside_edges, rules, best)


def _extremes(rows: Tensor) -> Tensor:
    return torch.stack([rows.amax(1), -rows.amin(1)], 1)


def _add_columns(block: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    """block[:, columns] += values, faster than `index_add_` along this axis."""
    return block.scatter_add_(1, columns.expand(len(block), -1), values)


class _Scores:
    """g at one state of the tables."""

    def __init__(self, tables: TwoHopTables) -> None:
        self.tables, self.scale = tables, tables.state.scale[:, 0]
        self.node_term = tables.degree_total.to(self.scale).div(tables.state.degree).neg_()
        require_finite(self.node_term)
        self.left = left = tables.near.scaled(self.scale)
        # The nodes beside S are the only ones with a row in r Â M r.
        self.beside = left.pattern.counts.nonzero()[:, 0]
        crow = offsets(left.pattern.counts.index_select(0, self.beside))
        self.short_left = SparseMatrix(Pattern(crow, left.col, (len(self.beside), left.shape[1])), left.values)

    def _rows(self, nodes: Tensor, node_term: Tensor, mirrored: Tensor) -> Tensor:
        """Those rows of r Â M r + t_i + `node_term`, with `mirrored` [beside, nodes] added in its transpose."""
        block = self.left.rows(nodes) @ self.tables.products
        torch.addcmul(node_term, block, self.scale, out=block).add_(self.node_term.index_select(0, nodes)[:, None])
        return _add_columns(block, self.beside, mirrored.T)

    def inside(self) -> Tensor:
        """The rows S of g."""
        tables, nodes = self.tables, self.tables.nodes
        mirrored = self.short_left @ (tables.within * tables.scale.T)
        own = tables.sums.index_select(1, nodes).mul_(tables.scale.square().T)
        mirrored.index_add_(0, torch.searchsorted(self.beside, nodes), own)
        return self._rows(nodes, self.node_term, mirrored).addcmul_(tables.sums, self.scale.square())

    def best_outside(self, edges: Tensor, rules: Rules, best: Best) -> Best:
        """`best`, or a better flip with no end in S. `edges` [2, k] are the candidates for deletion."""
        tables = self.tables
        # For such a pair, −below[i] − below[j] ≤ g_ij − t_i − t_j ≤ above[i] + above[j].
        above, below = (self.left @ tables.extremes).unbind(1)
        ceilings = (below - self.node_term).index_select(0, edges.view(-1)).view_as(edges).sum(0)
        if len(hopeful := (ceilings > best.score).nonzero()[:, 0]):
            scores = self._at(edges := edges.index_select(1, hopeful)).neg_()
            if scores.max().item() > best.score:
                best = best_deletion(edges.T, scores, rules, best)
        outside_term = self.node_term.index_fill(0, tables.nodes, -math.inf)

        def score_rows(nodes: Tensor) -> Tensor | None:
            columns = tables.products.index_select(1, nodes).mul_(self.scale.index_select(0, nodes))
            block = self._rows(nodes, outside_term, self.short_left @ columns)
            # A node paired with itself often scores high, and would make the other masks necessary.
            block.scatter_(1, nodes[:, None], -math.inf)
            return rules.mask_additions(nodes, block) if block.amax().item() > best.score else None

        return best_entry(score_rows, addition_bounds(above + outside_term, rules), best, len(above))

    def _at(self, pairs: Tensor) -> Tensor:
        """g at the pairs [2, k], which have no end in S."""
        ends, others = pairs.view(-1), pairs.flip(0).view(-1)
        paths = self.left.rows(ends)
        found = self.tables.products.take(others.index_select(0, paths.row).add_(paths.col, alpha=len(self.scale)))
        halves = paths.with_values(found.mul_(paths.values)).row_sums().mul_(self.scale.index_select(0, others))
        return halves.add_(self.node_term.index_select(0, ends)).view_as(pairs).sum(0)
