"""The best allowed flip, found without scoring the rows that a bound rules out."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from graphsiege.attacks.engine.scores import FeatureGradient, PairGradient
from graphsiege.attacks.rules import Rules

# The rows with the highest bounds go first, alone, because their best score rules out most others.
FIRST_ROWS = 128
# Later blocks stay within the processor's cache.
BLOCK_ENTRIES = 2**20
FEWEST_ROWS = 16


class Best(NamedTuple):
    score: float
    place: tuple[int, int] | None = None


def best_entry(score_rows: Callable[[Tensor], Tensor], bounds: Tensor, floor: float = -math.inf) -> Best:
    """The largest entry above `floor` of a matrix whose row i is never above `bounds[i]`. Overwrites `bounds`."""
    best, size = Best(floor), FIRST_ROWS
    while waiting := int(torch.count_nonzero(bounds > best.score)):
        nodes = bounds.topk(min(size, waiting), sorted=False).indices
        bounds.index_fill_(0, nodes, -math.inf)
        block = score_rows(nodes)
        # Row maxima are many times faster to find than the place of the largest entry.
        row = int(block.amax(1).argmax())
        score, column = block[row].max(0)
        if score.item() > best.score:
            best = Best(score.item(), (int(nodes[row]), int(column)))
        size = max(FEWEST_ROWS, BLOCK_ENTRIES // block.shape[1])
    return best


def addition_bounds(gradient: PairGradient, rules: Rules) -> Tensor:
    """For each node, the most that an addition scores if it is this node's row that has to find it."""
    bounds, inactive = gradient.bounds(), ~rules.active
    # Two active nodes are found in the row with the higher bound. Any other partner has no row of its own.
    partner = bounds.maximum(torch.where(inactive, bounds, -math.inf).max())
    return (bounds + partner).masked_fill_(inactive, -math.inf)


def best_edge_flip(gradient: PairGradient, rules: Rules) -> Best:
    best = best_entry(lambda nodes: rules.mask_additions(nodes, gradient.rows(nodes)), addition_bounds(gradient, rules))
    edges, values = gradient.edges_below(-best.score)
    if len(edges):
        lowest, place = values.masked_fill_(~rules.allows(edges), math.inf).min(0)
        if -lowest.item() > best.score:
            return Best(-lowest.item(), (int(edges[place, 0]), int(edges[place, 1])))
    return best


def best_feature_flip(gradient: FeatureGradient, rules: Rules, floor: float) -> Best:
    def score_rows(nodes: Tensor) -> Tensor:
        scores, ones = gradient.rows(nodes), gradient.state.x.pattern.select(nodes)[0].keys
        scores.view(-1).index_copy_(0, ones, -scores.take(ones))
        return rules.mask_features(nodes, scores)

    return best_entry(score_rows, gradient.bounds().masked_fill_(~rules.active, -math.inf), floor)
