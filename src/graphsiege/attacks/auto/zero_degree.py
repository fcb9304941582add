"""The attack on a low-rank cleaner, in whose graph a node's degree can be any number."""

import torch
from torch import Tensor

from graphsiege.attacks.rules import Rules
from graphsiege.defenses.svd import LowRankGraph, Svd
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import generator
from graphsiege.numerics.sparse import SparseMatrix

STEPS = 60
BLOCK = 10_000
KRYLOV_STEPS = 30
MOST_FLIPS_PER_STEP = 8
# Small enough to drown every other node, and well above the rounding errors of single precision.
WANTED_DEGREE = 1e-5
# With steps this much shorter than the way that is left, the search is stuck, and turns to another node.
SHORTEST_REACH = 0.05


def zero_degree_flips(cleaner: Svd, graph: Graph, budget: int, constraints: Constraints, seed: int) -> Flips:
    """Flips that bring one degree to just above zero. A GCN divides by it, so that node then speaks for all.

    It is Newton's method on the degree nearest to zero. A step that brings no degree nearer is tried again shorter.
    """
    rules, source = Rules(graph, constraints), generator(seed, 5)
    flips, cleaned, reach = graph.edges[:0], cleaner(graph), 1.0
    given_up, lowest, best = torch.zeros_like(rules.active), torch.inf, flips
    for _ in range(STEPS):
        gaps = (cleaned.degree_with_loops - WANTED_DEGREE).masked_fill(given_up, torch.inf)
        node = int(gaps.abs().argmin())
        if len(flips) == budget or gaps[node].abs() < WANTED_DEGREE / 2:
            break
        pairs, slopes = _slopes(graph.toggled(flips).adjacency, cleaned, node, rules, source)
        closing = _closing(slopes * -gaps[node].sign(), reach * gaps[node].abs())
        step = rules.accept(pairs[closing], budget - len(flips))
        after = cleaner(graph.toggled(torch.cat([flips, step])))
        degrees = after.degree_with_loops
        if (least := degrees.masked_fill(degrees < WANTED_DEGREE / 2, torch.inf).min().item()) < lowest:
            lowest, best = least, torch.cat([flips, step])
        if (degrees - WANTED_DEGREE).masked_fill(given_up, torch.inf).abs().min() < gaps[node].abs():
            flips, cleaned, reach = torch.cat([flips, step]), after, min(1, 2 * reach)
            continue
        rules.undo(step)
        reach /= 2
        if reach < SHORTEST_REACH:
            given_up[node], reach = True, 1.0
    return Flips(best)


def _slopes(
    adjacency: SparseMatrix, cleaned: LowRankGraph, node: int, rules: Rules, source: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Some allowed pairs, and what flipping each would add to the node's degree, to first order."""
    left, right = degree_gradient(adjacency, cleaned.right, node)
    near = torch.multinomial(left.norm(dim=1).cpu() + 1e-12, BLOCK, True, generator=source)
    anywhere = torch.randint(len(left), (BLOCK,), generator=source, device="cpu")
    pairs = torch.stack([near, anywhere], 1).to(left.device)
    pairs = pairs[rules.allows(pairs)]
    slopes = (left[pairs[:, 0]] * right[pairs[:, 1]]).sum(1)
    return pairs, torch.where(rules.graph.has_edges(pairs), -slopes, slopes)


def degree_gradient(adjacency: SparseMatrix, kept: Tensor, node: int) -> tuple[Tensor, Tensor]:
    """Factors of the gradient by each pair of a row sum of the adjacency, cut to the eigenvectors `kept`.

    It is the formula of Daleckii and Krein. Of the other eigenvectors, only their part in the node's unit vector and
    in the vector of ones matters, so a Krylov space of those two stands for them.
    """
    basis, block = kept, kept.new_zeros(len(kept), 2)
    block[node, 0], block[:, 1] = 1, 1
    for _ in range(min(KRYLOV_STEPS, (len(kept) - kept.shape[1]) // 2)):
        # Twice, since once leaves too much in single precision.
        for _ in range(2):
            block = torch.linalg.qr(block - basis @ (basis.T @ block)).Q
        basis, block = torch.cat([basis, block], 1), adjacency @ block
    rank, rest = kept.shape[1], basis[:, kept.shape[1] :]
    values = (kept * (adjacency @ kept)).sum(0)[:, None]
    other_values, turn = torch.linalg.eigh(rest.T @ (adjacency @ rest))
    vectors = torch.cat([kept, rest @ turn], 1)
    quotients = vectors.new_zeros(vectors.shape[1], vectors.shape[1])
    quotients[:rank, :rank] = 1
    quotients[:rank, rank:] = (values / (values - other_values)).nan_to_num(0, 0, 0)
    quotients[rank:, :rank] = quotients[:rank, rank:].T
    core = quotients * vectors[node, :, None] * vectors.sum(0)
    return vectors @ (core + core.T), vectors


def _closing(slopes: Tensor, gap: Tensor) -> Tensor:
    """The steepest slopes that together stay within the gap."""
    steepest, places = slopes.masked_fill(slopes > gap, 0).topk(min(MOST_FLIPS_PER_STEP, len(slopes)))
    return places[(steepest.cumsum(0) <= gap) & (steepest > 0)]
