"""Which flips are still allowed during a search. Every search asks here, so every attacker obeys the same."""

import math

import torch
from torch import Tensor

from graphsiege.attacks.engine.degree_test import passes_degree_test
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.graph.permissions import Permissions

CANDIDATES_AT_ONCE = 4096


class Rules(Permissions):
    """Constraints on a clean graph, the attacker's own filters, and the flips made so far. Nothing flips twice."""

    def __init__(
        self,
        graph: Graph,
        constraints: Constraints,
        *,
        singleton_filter: bool = False,
        degree_test: bool = False,
    ) -> None:
        super().__init__(graph, constraints)
        self.singleton_filter = singleton_filter
        self.degree_test = degree_test
        self.degree = graph.degree.clone()
        """After the flips so far, if one of the two filters is on."""
        self.reference_degree = graph.degree
        self.closed_entries = self.closed_pairs[:0]
        self.limits_room = bool(constraints.quotas or constraints.max_per_node or constraints.untouchable)
        self.limits_nodes = self.limits_room or constraints.controlled is not None
        """If not, every node is `active` for ever."""

    @property
    def active(self) -> Tensor:
        """Mask of the nodes that the attacker controls and has not used up."""
        return self.controlled & (self.room > 0)

    def possible_edge_flips(self) -> int:
        """How many pairs can flip at most."""
        size, own = self.graph.num_nodes, int(self.controlled.sum())
        if self.graph.directed:
            pairs, own_edges = own * (size - 1), self.controlled[self.graph.edges[:, 0]]
        else:
            pairs, own_edges = math.comb(size, 2) - math.comb(size - own, 2), self.controlled[self.graph.edges].any(1)
        if self.constraints.add_only:
            pairs -= int(own_edges.sum())
        room = self.room.clamp(max=size)
        return min(pairs, int(room[self.controlled].sum()), int(room.sum()) // 2)

    def possible_feature_flips(self) -> int:
        return int(self.room[self.controlled].clamp(max=int(self.flippable_columns.sum())).sum())

    def allows(self, pairs: Tensor) -> Tensor:
        """Which of the pairs [k, 2] may flip next."""
        return self.permits(pairs) & self._passes_filters(pairs)

    def _passes_filters(self, pairs: Tensor) -> Tensor:
        """These depend on the degrees at the moment."""
        passes = torch.ones_like(pairs[:, 0], dtype=torch.bool)
        if self.singleton_filter or self.degree_test:
            present, degrees = self.graph.has_edges(pairs), self.degree[pairs]
            if self.singleton_filter:
                passes &= ~present | (degrees > 1).all(1)
            if self.degree_test:
                passes &= passes_degree_test(
                    self.reference_degree, self.degree, degrees[:, 0], degrees[:, 1], 1 - 2 * present
                )
        return passes

    def _closed(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """The partners that `nodes` cannot gain, as (position in `nodes`, partner): themselves, old and closed ones."""
        rows = torch.arange(len(nodes), device=nodes.device)
        ends = torch.full_like(self.degree, -1).index_copy_(0, nodes, rows).take(self.closed_pairs)
        pair, end = (ends >= 0).nonzero(as_tuple=True)
        edges, _ = self.graph.adjacency.pattern.select(nodes)
        partners = torch.cat([nodes, edges.col, self.closed_pairs[pair, 1 - end]])
        return torch.cat([rows, edges.row, ends[pair, end]]), partners

    def closed_block(self, nodes: Tensor, columns: Tensor) -> Tensor:
        """The same as a mask [nodes, columns]."""
        row, partner = self._closed(nodes)
        places = torch.arange(len(columns), device=nodes.device)
        place = torch.full_like(self.degree, len(columns)).index_copy_(0, columns, places)
        mask = self.controlled.new_zeros(len(nodes), len(columns) + 1)
        mask[row, place[partner]] = True
        return mask[:, :-1]

    def mask_additions(self, nodes: Tensor, scores: Tensor) -> Tensor:
        """In scores [nodes, all nodes] of `active` nodes, set all but the allowed additions to -inf."""
        row, partner = self._closed(nodes)
        scores.view(-1).index_fill_(0, partner.add_(row, alpha=scores.shape[1]), -math.inf)
        if self.limits_room:
            scores.masked_fill_(self.has_quota | (self.room <= 0), -math.inf)
        if self.degree_test:
            degrees, kind = self.degree.unique(return_inverse=True)
            first, second = torch.meshgrid(degrees, degrees, indexing="ij")
            passes = passes_degree_test(self.reference_degree, self.degree, first, second, degrees.new_ones(()))
            scores.masked_fill_(~passes[kind[nodes]][:, kind], -math.inf)
        return scores

    def mask_features(self, nodes: Tensor, scores: Tensor) -> Tensor:
        """In scores [nodes, columns] of `active` nodes, set the entries that may not flip to -inf."""
        scores.masked_fill_(~self.flippable_columns, -math.inf)
        if len(self.closed_entries):
            entry, row = (self.closed_entries[:, :1] == nodes).nonzero(as_tuple=True)
            scores[row, self.closed_entries[entry, 1]] = -math.inf
        return scores

    def record(self, flips: Flips) -> None:
        if len(flips.edges):
            self._count(flips.edges, 1)
            self.closed_pairs = torch.cat([self.closed_pairs, flips.edges])
        if len(flips.features):
            nodes = flips.features[:, 0]
            self.room.index_add_(0, nodes, torch.ones_like(nodes), alpha=-1)
            self.closed_entries = torch.cat([self.closed_entries, flips.features])

    def undo(self, pairs: Tensor) -> None:
        """Takes recorded edge flips back. Those pairs may flip again."""
        self._count(pairs, -1)
        self.closed_pairs = self.closed_pairs[~torch.isin(self.graph.keys(self.closed_pairs), self.graph.keys(pairs))]

    def _count(self, pairs: Tensor, sign: int) -> None:
        ends = pairs.flatten()
        self.room.index_add_(0, ends, torch.ones_like(ends), alpha=-sign)
        if self.singleton_filter or self.degree_test:
            change = 1 - 2 * self.graph.has_edges(pairs)
            self.degree.index_add_(0, ends, change.repeat_interleave(2), alpha=sign)

    def accept(self, pairs: Tensor, limit: int, *, distinct_nodes: bool = False) -> Tensor:
        """Go through the pairs in order, record each that is allowed at its turn, and return those, up to `limit`."""
        nodes_matter = distinct_nodes or self.limits_room or self.singleton_filter
        taken, busy = [pairs.new_empty(0)], torch.zeros_like(self.controlled)
        for pool in torch.arange(len(pairs), device=pairs.device).split(max(limit, CANDIDATES_AT_ONCE)):
            while limit and len(pool := pool[self.permits(pairs[pool]) & ~busy[pairs[pool]].any(1)]):
                # Pairs that share no node with an earlier one cannot affect each other, but for the degree test.
                window = pool[: 1 if self.degree_test else limit]
                ready = self._first_at_both_ends(pairs, window) if nodes_matter else self._first_listed(pairs[window])
                batch, pool = window[ready], torch.cat([window[~ready], pool[len(window) :]])
                batch = batch[self._passes_filters(pairs[batch])]
                self.record(Flips(pairs[batch]))
                busy[pairs[batch]] = distinct_nodes
                taken.append(batch)
                limit -= len(batch)
            if not limit:
                break
        return pairs[torch.cat(taken).sort().values]

    def _first_listed(self, pairs: Tensor) -> Tensor:
        """A mask that leaves out the repeats of a pair."""
        keys, order = self.graph.keys(pairs).sort(stable=True)
        return torch.empty_like(keys, dtype=torch.bool).index_copy_(0, order, keys.diff(prepend=keys[:1] - 1) > 0)

    def _first_at_both_ends(self, pairs: Tensor, window: Tensor) -> Tensor:
        ends = pairs[window]
        first = torch.full_like(self.degree, len(pairs))
        first.scatter_reduce_(0, ends.flatten(), window.repeat_interleave(2), "amin")
        return (first[ends] == window[:, None]).all(1)
