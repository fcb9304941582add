"""One query of the victim, and how to tell apart the many flips that it tried."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from graphsiege.graph.graph import Graph

# What a flip does at its own ends, beside what a two-step walk from them would say.
OWN_END = 0.3
# A flip lays claim to an end at which it earns this share of its worth.
CLAIM_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Observation:
    graph: Graph
    log_probabilities: Tensor
    logits: Tensor
    """[nodes, classes], in typical margins and averaged over the runs."""
    margins: Tensor
    """[nodes, runs]."""

    @cached_property
    def sizes(self) -> Tensor:
        """[nodes, 1]: each node's neighbours in either direction, and itself."""
        return self.graph.undirected.degree[:, None].to(self.logits) + 1

    def neighbour_sums(self, values: Tensor) -> Tensor:
        return self.graph.undirected.adjacency @ values

    def averaged(self, values: Tensor) -> Tensor:
        """Each node's mean of values [nodes, width] over itself and its neighbours."""
        return (self.neighbour_sums(values) + values) / self.sizes

    def handed_back(self, values: Tensor) -> Tensor:
        """The transpose of `averaged`."""
        shares = values / self.sizes
        return self.neighbour_sums(shares) + shares


def credit(before: Observation, after: Observation, pairs: Tensor, gains: Tensor) -> Tensor:
    """[pairs, 2]: what each flip earned at either end, given each node's gain from `before` to `after`.

    A node's gain is shared among the ends within two hops, by how near they are and how far their own scores moved.
    """
    flips_at = torch.bincount(pairs.flatten(), minlength=len(gains))[:, None]
    moved = ((after.logits - before.logits).norm(dim=1, keepdim=True) + 1e-6) * (flips_at > 0)
    influence = after.averaged(after.averaged(moved)) + OWN_END * moved
    rate = torch.where(influence > 0, gains[:, None] / influence, 0)
    earned = (after.handed_back(after.handed_back(rate)) + OWN_END * rate) * moved
    return (earned / flips_at.clamp(min=1))[pairs, 0]


def claims(pairs: Tensor, worth: Tensor) -> Tensor:
    """The ends at which flips compete, since a node can be turned only once. Other ends get negative numbers."""
    claimed = worth.abs() >= CLAIM_SHARE * worth.abs().sum(1, keepdim=True)
    return torch.where(claimed, pairs, -1 - torch.arange(pairs.numel(), device=pairs.device).view(-1, 2))


def matching(ends: Tensor, passes: int = 3) -> Tensor:
    """Ascending positions of rows of `ends` [k, 2] that share no number. Earlier rows go first."""
    numbers, ends = ends.unique(return_inverse=True)
    left, taken = torch.arange(len(ends), device=ends.device), []
    busy = torch.zeros_like(numbers, dtype=torch.bool)
    for _ in range(passes):
        first = torch.full_like(numbers, len(ends))
        first.scatter_reduce_(0, ends[left].flatten(), left.repeat_interleave(2), "amin")
        taken.append(left[(first[ends[left]] == left[:, None]).all(1)])
        busy[ends[taken[-1]]] = True
        left = left[~busy[ends[left]].any(1)]
    return torch.cat(taken).sort().values
