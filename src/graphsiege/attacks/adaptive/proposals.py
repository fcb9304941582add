"""The pairs that a gradient speaks for, found without scoring them all."""

import math

import torch
from torch import Tensor

from graphsiege.attacks.adaptive.gradient import PairGradient
from graphsiege.attacks.rules import Rules
from graphsiege.numerics.randomness import gumbel, sample_indices

FEWEST_ROWS = 384
ROWS_AT_ONCE = 512
PARTNERS_PER_ROW = 4


def proposals(gradient: PairGradient, rules: Rules, budget: int, partners: int, source: torch.Generator) -> Tensor:
    """Allowed pairs [k, 2], a few times the budget, among which some may be listed twice."""
    edges = rules.graph.edges[rules.permits(rules.graph.edges)]
    found = [edges[gradient.at(edges).topk(min(budget, len(edges)), largest=False).indices]]
    active, has_room = rules.active, (rules.room > 0) & ~rules.has_quota
    # One end of an addition must be the attacker's, and it may be the one that matters less.
    for row_mask, column_mask in ((active, has_room), (has_room & ~active, active)):
        rows, columns = row_mask.nonzero()[:, 0], column_mask.nonzero()[:, 0]
        if not len(rows) or not len(columns):
            continue
        leverage = gradient.leverage[rows].clamp(min=1e-30)
        rows = rows[(leverage.log() + gumbel(leverage, source)).topk(min(len(rows), max(FEWEST_ROWS, budget // 2)))[1]]
        for some in rows.split(ROWS_AT_ONCE):
            drawn = columns[sample_indices(len(columns), partners, source).to(columns.device)]
            found.append(_best_partners(gradient, some, drawn, max(PARTNERS_PER_ROW, 2 * budget // len(rows)), rules))
    pairs = torch.cat(found)
    return pairs[rules.permits(pairs)]


def _best_partners(gradient: PairGradient, rows: Tensor, columns: Tensor, count: int, rules: Rules) -> Tensor:
    """For each row, the best new neighbour in each of `count` equal parts of the columns."""
    count = min(count, len(columns))
    parts = columns[: len(columns) // count * count].view(count, -1)
    block = gradient.block(rows, parts.flatten()).masked_fill_(rules.closed_block(rows, parts.flatten()), -math.inf)
    best = parts.T.gather(0, block.view(len(rows), count, -1).max(2).indices)
    return torch.stack([rows[:, None].expand_as(best), best], 2).view(-1, 2)
