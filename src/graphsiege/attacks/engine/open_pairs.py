"""What the rules allow, laid out for a search that scores the same rows of pairs at every step."""

import math

import torch
from torch import Tensor

from graphsiege.attacks.rules import Rules
from graphsiege.numerics.memory import block_rows

# The numbers that `Rules.permits` holds for each pair, about.
NUMBERS_PER_PAIR = 16


class OpenPairs:
    """For the pairs [`nodes`, all nodes], and the edges with no end among them. Filters by degree are not applied.

    `slot_of` gives each node's position in `nodes`, or -1.
    """

    def __init__(self, rules: Rules, nodes: Tensor, slot_of: Tensor) -> None:
        self.rules, self.slot_of, self.nodes = rules, slot_of, nodes.tolist()
        self.slots = {node: slot for slot, node in enumerate(self.nodes)}
        self.seen = len(rules.closed_pairs)
        graph = rules.graph
        everyone = torch.arange(graph.num_nodes, device=graph.device)
        blocks = nodes.split(block_rows(NUMBERS_PER_PAIR * graph.num_nodes))
        is_closed = torch.cat([~rules.permits(torch.cartesian_prod(some, everyone)) for some in blocks])
        self.closed = is_closed.nonzero()[:, 0]
        # Nothing flips twice, so the clean edges are all that can ever be deleted.
        self.deletions = graph.adjacency.pattern.select(nodes)[0].keys
        self.outside_edges = graph.edges[(slot_of[graph.edges] < 0).all(1) & rules.permits(graph.edges)].T.contiguous()
        """[2, k], with the smaller node first."""

    def catch_up(self) -> None:
        """With the flips that the rules have recorded since the last call."""
        size = len(self.slot_of)
        for pair in self.rules.closed_pairs[self.seen :].tolist():
            if places := [self.slots[end] * size + other for end, other in (pair, pair[::-1]) if end in self.slots]:
                self.closed = torch.cat([self.closed, self.closed.new_tensor(places)])
            else:
                first, second = self.outside_edges
                self.outside_edges = self.outside_edges[:, (first != min(pair)) | (second != max(pair))]
        self.seen = len(self.rules.closed_pairs)

    def scores(self, block: Tensor) -> Tensor:
        """Turns the derivatives by the pairs [`nodes`, all nodes] into the scores of their flips, in place."""
        entries = block.view(-1)
        entries.index_copy_(0, self.deletions, block.take(self.deletions).neg_()).index_fill_(0, self.closed, -math.inf)
        if self.rules.limits_room:
            spent = (self.rules.room <= 0).nonzero()[:, 0]
            slots = self.slot_of[spent]
            block.index_fill_(1, spent, -math.inf).index_fill_(0, slots[slots >= 0], -math.inf)
        return block
