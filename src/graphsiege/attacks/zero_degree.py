"""The attack on a low-rank cleaner, in whose graph a node's degree can be any number."""

import torch
from torch import Tensor

from graphsiege.attacks.rules import Rules
from graphsiege.defenses.svd import LowRankGraph, Svd
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import generator

STEPS = 80
BLOCK = 50_000
MOST_FLIPS_PER_STEP = 16
# Small enough to drown every other node, and well above the rounding errors of single precision.
WANTED_DEGREE = 2e-5


def zero_degree_flips(cleaner: Svd, graph: Graph, budget: int, constraints: Constraints, seed: int) -> Flips:
    """Flips that bring one degree to just above zero. A GCN divides by it, so that node then speaks for all.

    Each step aims at the degree nearest to zero by a first-order guess, and is kept if any degree came nearer.
    """
    rules, source = Rules(graph, constraints), generator(seed, 5)
    flips, cleaned = graph.edges[:0], cleaner(graph)
    for _ in range(STEPS):
        gaps = _gaps(cleaned)
        node = int(gaps.abs().argmin())
        if len(flips) == budget or gaps[node].abs() < WANTED_DEGREE / 2:
            break
        pairs, slopes = _slopes(cleaned, node, rules, source)
        if not len(pairs):
            break
        step = rules.accept(pairs[_closing(slopes * -gaps[node].sign(), gaps[node].abs())], budget - len(flips))
        after = cleaner(graph.toggled(torch.cat([flips, step])))
        if _gaps(after).abs().min() < gaps[node].abs():
            flips, cleaned = torch.cat([flips, step]), after
        else:
            rules.undo(step)
    return Flips(flips)


def _gaps(cleaned: LowRankGraph) -> Tensor:
    return cleaned.degree_with_loops - WANTED_DEGREE


def _slopes(cleaned: LowRankGraph, node: int, rules: Rules, source: torch.Generator) -> tuple[Tensor, Tensor]:
    """Allowed pairs, and what each would add to the node's degree if the eigenvectors' span stayed as it is."""
    vectors, size = cleaned.right, cleaned.num_nodes
    inside, ones_inside = vectors @ vectors[node], vectors @ vectors.sum(0)
    outside = -inside
    outside[node] += 1
    near = torch.multinomial(inside.abs().cpu() + 1e-12, BLOCK // 2, True, generator=source)
    anywhere = torch.randint(size, (3 * BLOCK // 2,), generator=source, device="cpu")
    pairs = torch.cat([near, anywhere]).view(2, -1).T.to(vectors.device)
    pairs = pairs[rules.allows(pairs)]
    slopes = (inside[pairs] + outside[pairs] * ones_inside[pairs.flip(1)]).sum(1)
    return pairs, torch.where(rules.graph.has_edges(pairs), -slopes, slopes)


def _closing(slopes: Tensor, gap: Tensor) -> Tensor:
    """The steepest slopes that together stay within the gap, or else the one that comes nearest to it."""
    steepest, places = slopes.topk(min(MOST_FLIPS_PER_STEP, len(slopes)))
    within = places[(steepest.cumsum(0) < gap) & (steepest > 0)]
    return within if len(within) else (slopes - gap).abs().argmin()[None]
