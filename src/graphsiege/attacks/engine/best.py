"""The largest entry of a matrix of scores, found without forming the rows that a bound rules out."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from graphsiege.attacks.rules import Rules

# The rows with the highest bounds go first, alone, because their best score rules out most others.
FIRST_ROWS = 128
# Later blocks stay within the processor's cache.
BLOCK_ENTRIES = 2**20
FEWEST_ROWS = 16


class Best(NamedTuple):
    score: float
    place: tuple[int, int] | None = None


def largest(block: Tensor) -> tuple[float, int, int]:
    """The largest entry, with its row and column."""
    # Maxima of long stretches are many times faster to find than the place of the largest entry.
    stretches = block.view(-1, max(block.shape))
    stretch = stretches.amax(1).argmax(0, keepdim=True)
    score, offset = stretches.index_select(0, stretch).max(1)
    return score.item(), *divmod(int(offset.add_(stretch, alpha=stretches.shape[1])), block.shape[1])


def best_entry(
    score_rows: Callable[[Tensor], Tensor | None], bounds: Tensor, best: Best, width: int, first_rows: int | None = None
) -> Best:
    """`best`, or a larger entry of a matrix of that width whose row i is never above `bounds[i]`.

    `score_rows` may return None for rows that cannot beat `best`. Overwrites `bounds`.
    """
    later_rows = max(FEWEST_ROWS, BLOCK_ENTRIES // width)
    size = first_rows or later_rows
    while len(waiting := (bounds > best.score).nonzero()[:, 0]):
        nodes = waiting if len(waiting) <= size else bounds.topk(size, sorted=False).indices
        if (block := score_rows(nodes)) is not None:
            score, row, column = largest(block)
            if score > best.score:
                best = Best(score, (int(nodes[row]), column))
        if nodes is waiting:
            break
        bounds.index_fill_(0, nodes, -math.inf)
        size = later_rows
    return best


def addition_bounds(bounds: Tensor, rules: Rules) -> Tensor:
    """The most that an addition scores if a node's row has to find it, given that (i, j) scores at most u_i + u_j."""
    if not rules.limits_nodes:
        # A pair is found in the row with the higher bound.
        return 2 * bounds
    # A partner that is not active has no row of its own.
    inactive = ~rules.active
    partner = bounds.maximum(torch.where(inactive, bounds, -math.inf).max())
    return (bounds + partner).masked_fill_(inactive, -math.inf)


def best_deletion(edges: Tensor, scores: Tensor, rules: Rules, best: Best) -> Best:
    """`best`, or the allowed one of the edges [k, 2] that scores more."""
    if not len(edges):
        return best
    score, place = scores.masked_fill(~rules.allows(edges), -math.inf).max(0)
    if score.item() <= best.score:
        return best
    first, second = edges[place].tolist()
    return Best(score.item(), (first, second))
