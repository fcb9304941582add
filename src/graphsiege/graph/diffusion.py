"""Personalised PageRank, cut to each node's largest entries."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress

PRECISION = 1e-7
# How many nodes' vectors are found together.
BLOCK_WIDTH = 64


@dataclass(frozen=True, eq=False)
class Diffusion:
    """For each row, its neighbours [rows, k] and their weights, which sum to 1."""

    neighbours: Tensor
    weights: Tensor


@torch.no_grad()
def diffusion(graph: Graph, alpha: float, k: int) -> Diffusion:
    """The k largest entries in each row of α (I − (1 − α) Â)⁻¹. Time goes with nodes times edges."""
    doubled, blocks = graph.normalized.with_values(2 * graph.normalized.values), []
    with progress("diffusion", graph.num_nodes, "node", delay=1) as bar:
        for nodes in torch.arange(graph.num_nodes, device=graph.device).split(BLOCK_WIDTH):
            blocks.append(_pagerank_rows(doubled, nodes, alpha).topk(min(k, graph.num_nodes)))
            bar.update(len(nodes))
    weights, neighbours = (torch.cat(parts) for parts in zip(*blocks, strict=True))
    return Diffusion(neighbours, weights.clamp_(min=0) / weights.sum(1, keepdim=True))


def _pagerank_rows(doubled: SparseMatrix, nodes: Tensor, alpha: float) -> Tensor:
    """Up to a factor, [nodes, all nodes], from 2Â.

    1 / (1 − (1 − α) x) is a multiple of ½ + Σ ratioⁿ Tₙ(x), in Chebyshev's polynomials. That needs about a quarter of
    the terms of the power series. Clenshaw's recurrence adds them up, from the last to the first.
    """
    ratio = (1 - alpha) / (1 + math.sqrt(1 - (1 - alpha) ** 2))
    own = nodes * len(nodes) + torch.arange(len(nodes), device=nodes.device)
    ones = doubled.values.new_ones(len(nodes))
    total, before = ones.new_zeros(2, doubled.shape[0], len(nodes))
    for term in range(math.ceil(math.log(PRECISION, ratio)), 0, -1):
        total, before = (doubled @ total).sub_(before), total
        total.view(-1).index_add_(0, own, ones, alpha=ratio**term)
    total = (doubled @ total).sub_(before, alpha=2)
    return total.view(-1).index_add_(0, own, ones).view_as(total).T.contiguous()
