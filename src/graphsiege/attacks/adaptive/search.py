"""Projected gradient ascent on partial flips, over a pool of pairs that the gradient keeps renewing."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.attacks.adaptive.gradient import PairGradient
from graphsiege.attacks.adaptive.proposals import proposals
from graphsiege.attacks.engine.sampling import draw_pairs
from graphsiege.attacks.rules import Rules
from graphsiege.errors import InputError
from graphsiege.graph.graph import key_pairs
from graphsiege.graph.permissions import UNLIMITED
from graphsiege.numerics.randomness import generator, gumbel
from graphsiege.progress import progress

Loss = Callable[[Tensor, Tensor, float], tuple[float, PairGradient]]
"""Of pairs, the amounts by which they flip, and the share of the search that is done."""

# How far the first step moves a pair whose gain is the mean of the best. Later steps are ever shorter.
FIRST_STEP = 0.3
# Each step also multiplies the amounts, which drives them to 0 or 1. This is twice the logarithm of all the factors.
FIRMING = 18.0
# After this share of the steps, each judges a set of whole flips.
WHOLE_FROM = 0.92
POOL_PER_FLIP = 4
BISECTIONS = 20


@dataclass(frozen=True)
class Schedule:
    opening: int
    """The steps over which the budget comes in."""
    steps: int
    """All of them."""
    partners: int
    temperature: float


def search(loss: Loss, rules: Rules, budget: int, schedule: Schedule, seed: int) -> Tensor:
    """The flips with the highest loss that it found: `budget`, or all that are allowed. `rules` stays as it is."""
    if not (budget := min(budget, rules.possible_edge_flips())):
        return rules.graph.edges[:0]
    graph, source, steps = rules.graph, generator(seed, 2), schedule.steps
    pairs, amounts = graph.edges[:0], graph.x.values[:0]
    judged = []
    with progress("Adaptive", steps, "step") as bar:
        for step in range(steps):
            if (done := step / steps) > WHOLE_FROM:
                whole = _rounded(pairs, rules, budget, source)
                value, gradient = loss(whole, amounts.new_ones(len(whole)), WHOLE_FROM)
                judged.append((value, whole))
            else:
                _, gradient = loss(pairs[amounts > 0], amounts[amounts > 0], done)
            listed = torch.cat([pairs, proposals(gradient, rules, budget, schedule.partners, source)])
            keys, places = graph.keys(listed).unique(return_inverse=True)
            amounts = amounts.new_zeros(len(keys)).index_copy_(0, places[: len(pairs)], amounts)
            pairs = key_pairs(keys, graph.num_nodes)
            if len(pairs):
                gains = _gains(gradient, pairs, rules, budget, schedule.temperature, source)
                amounts = (amounts + FIRST_STEP * (1 - done) * gains) * (1 + FIRMING * done / steps)
                amounts = within_budget(pairs, amounts, budget * min(1, (step + 1) / schedule.opening), rules)
                kept = amounts.argsort(descending=True, stable=True)
                kept = kept[: max(int((amounts > 0).sum()), POOL_PER_FLIP * budget)]
                pairs, amounts = pairs[kept], amounts[kept].clamp(0, 1)
            bar.update()
    return max(judged, key=lambda entry: entry[0])[1] if judged else _rounded(pairs, rules, budget, source)


def _gains(
    gradient: PairGradient, pairs: Tensor, rules: Rules, budget: int, temperature: float, source: torch.Generator
) -> Tensor:
    """What flipping each pair further would bring, in units of the mean of the largest."""
    gains = gradient.at(pairs) * (1 - 2 * rules.graph.has_edges(pairs))
    if not gains.isfinite().all():
        raise InputError("the attack's gradient is not finite; leave dataset.scale on, and check your stand-in")
    if temperature:
        gains = gains + temperature * gains.std(correction=0) * gumbel(gains, source)
    return gains / gains.abs().topk(min(budget, len(gains))).values.mean().clamp(min=1e-30)


def _limits_nodes(rules: Rules) -> bool:
    return bool(((rules.room > 0) & (rules.room < UNLIMITED)).any())


def within_budget(pairs: Tensor, amounts: Tensor, budget: float, rules: Rules) -> Tensor:
    """The amounts shifted so that, cut to [0, 1], they add up to the budget and at no node to more than its room."""

    def lowest_shift(too_much: Callable[[Tensor], Tensor]) -> Tensor:
        low, high = amounts.min() - 1, amounts.max()
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            exceeds = too_much(middle)
            low, high = torch.where(exceeds, middle, low), torch.where(exceeds, high, middle)
        return high

    def overfills(shifts: Tensor) -> Tensor:
        at_ends = (amounts[:, None] - shifts.expand(len(rules.room))[pairs]).clamp(0, 1)
        return amounts.new_zeros(len(rules.room)).index_add_(0, pairs.flatten(), at_ends.flatten()) > rules.room

    least = lowest_shift(overfills)[pairs].amax(1) if _limits_nodes(rules) else amounts.min() - 1
    shift = lowest_shift(lambda shift: (amounts - least.maximum(shift)).clamp_(0, 1).sum() > budget)
    return amounts - least.maximum(shift)


def _rounded(ranked: Tensor, rules: Rules, budget: int, source: torch.Generator) -> Tensor:
    """The first pairs that the constraints allow together, and random ones if those are too few."""
    if len(ranked) >= budget and not _limits_nodes(rules):
        return ranked[:budget]
    rules = Rules(rules.graph, rules.constraints)
    taken = rules.accept(ranked, budget)
    if len(taken) < budget:
        taken = torch.cat([taken, draw_pairs(rules, budget - len(taken), source)])
    return taken
