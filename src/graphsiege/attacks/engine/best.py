"""The best allowed flips, found without scoring the rows that a bound rules out."""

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


class Ranked(NamedTuple):
    """Pairs [k, 2] and their scores [k], best first."""

    pairs: Tensor
    scores: Tensor

    @classmethod
    def top(cls, pairs: Tensor, scores: Tensor, count: int) -> "Ranked":
        scores, order = scores.topk(min(count, len(scores)))
        return cls(pairs[order], scores)

    def merged(self, other: "Ranked", count: int) -> "Ranked":
        return Ranked.top(torch.cat([self.pairs, other.pairs]), torch.cat([self.scores, other.scores]), count)

    def floor(self, count: int) -> float:
        """The score to beat to be among the best `count`."""
        return self.scores[count - 1].item() if len(self.scores) >= count else -math.inf


def best_entries(
    score_rows: Callable[[Tensor], Tensor], bounds: Tensor, width: int, count: int, floor: float = -math.inf
) -> Ranked:
    """The `count` largest entries above `floor` of a matrix whose row i is never above `bounds[i]`."""
    best = Ranked(torch.empty(0, 2, dtype=torch.long, device=bounds.device), bounds[:0])
    bounds, size = bounds.clone(), FIRST_ROWS
    while waiting := int((bounds > floor).sum()):
        nodes = bounds.topk(min(size, waiting), sorted=False).indices
        bounds.index_fill_(0, nodes, -math.inf)
        block = score_rows(nodes)
        # Row maxima are many times faster to find than the places of the largest entries.
        maxima, rows = block.amax(1).topk(min(count, len(nodes)))
        if maxima[0].item() > floor:
            scores, places = block.index_select(0, rows).flatten().topk(min(count, len(rows) * width))
            found = Ranked(torch.stack([nodes[rows[places // width]], places % width], 1), scores)
            above = int((scores > floor).sum())
            found = Ranked(found.pairs[:above], scores[:above])
            best = best.merged(found, count) if len(best.scores) else found
            floor = max(floor, best.floor(count))
        size = max(FIRST_ROWS, BLOCK_ENTRIES // width)
    return best


def addition_bounds(gradient: PairGradient, rules: Rules) -> Tensor:
    """For each node, the most that an addition scores if it is this node's row that has to find it."""
    bounds, inactive = gradient.bounds(), ~rules.active
    # Two active nodes are found in the row with the higher bound. Any other partner has no row of its own.
    partner = bounds.maximum(torch.where(inactive, bounds, -math.inf).max())
    return (bounds + partner).masked_fill_(inactive, -math.inf)


def best_additions(gradient: PairGradient, rules: Rules, count: int) -> Ranked:
    """A pair may be listed both ways."""
    bounds = addition_bounds(gradient, rules)
    return best_entries(lambda nodes: rules.mask_additions(nodes, gradient.rows(nodes)), bounds, len(bounds), count)


def best_edge_flips(gradient: PairGradient, rules: Rules, count: int) -> Ranked:
    best = best_additions(gradient, rules, count)
    edges, values = gradient.edges_below(-best.floor(count))
    if not len(edges):
        return best
    allowed = rules.allows(edges)
    return best.merged(Ranked(edges[allowed], -values[allowed]), count)


def best_feature_flips(gradient: FeatureGradient, rules: Rules, count: int, floor: float) -> Ranked:
    x = gradient.state.x

    def score_rows(nodes: Tensor) -> Tensor:
        scores, ones = gradient.rows(nodes), x.pattern.select(nodes)[0]
        scores[ones.row, ones.col] *= -1
        return rules.mask_features(nodes, scores)

    bounds = gradient.bounds().masked_fill_(~rules.active, -math.inf)
    return best_entries(score_rows, bounds, x.shape[1], count, floor)
