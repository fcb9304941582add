"""Uniform draws of allowed flips, for the control attacks."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphsiege.attacks.rules import Rules
from graphsiege.numerics.randomness import sample_indices

# With no more candidates than this for each wanted flip, they are listed, so that the last ones are found too.
LISTING_FACTOR = 50
ROUNDS = 100
PairTest = Callable[[Tensor], Tensor]


def draw_deletions(rules: Rules, count: int, source: torch.Generator, wanted: PairTest | None = None) -> Tensor:
    """Up to `count` edges, recorded in `rules`."""
    edges = rules.graph.edges
    edges = edges[sample_indices(len(edges), len(edges), source).to(edges.device)]
    return rules.accept(edges[wanted(edges)] if wanted else edges, count)


def draw_pairs(rules: Rules, count: int, source: torch.Generator, wanted: PairTest | None = None) -> Tensor:
    """Up to `count` pairs of any kind, recorded in `rules`. Fewer only if no more can be found."""
    size, taken = rules.graph.num_nodes, [rules.graph.edges[:0]]
    for _ in range(ROUNDS):
        active = rules.active
        nodes = active.nonzero()[:, 0]
        space, batch = len(nodes) * size, max(4 * count, 2**14)
        listed = space <= max(LISTING_FACTOR * count, batch)
        keys = (
            sample_indices(space, space, source)
            if listed
            else torch.randint(space, (batch,), generator=source, device="cpu")
        )
        keys = keys.to(nodes.device)
        pairs = torch.stack([nodes[keys // size], keys % size], 1)
        if not rules.graph.directed:
            # A pair of two active nodes can be drawn from either end, and would be twice as likely.
            pairs = pairs[(pairs[:, 0] < pairs[:, 1]) | ~active[pairs[:, 1]]]
        taken.append(rules.accept(pairs[wanted(pairs)] if wanted else pairs, count))
        count -= len(taken[-1])
        if listed or not count:
            break
    return torch.cat(taken)
