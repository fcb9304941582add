"""Nettack's exact scores for edge flips, and its test for feature flips."""

import torch
from torch import Tensor

from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.graph.similarity import binarized
from graphsiege.numerics.sparse import SparseMatrix


def logits_after_flips(state: Snapshot, projected: Tensor, target: int, pairs: Tensor) -> Tensor:
    """Row `target` of Â² projected after each of the flips [k, 2] alone, changed degrees included.

    With B = A + I and r = degree^(-1/2), that row is r_v Σ_k (B_vk / degree_k) q_k, where q = B (r · projected).
    A flip changes r at its two ends, and so q by a multiple of two columns of B; the ends' own terms are redone.
    """
    looped, degree = state.looped, state.degree[:, None]
    scaled = projected * state.scale
    sums = looped @ scaled
    near = looped.rows(pairs.new_tensor([target])).dense.T
    reach = looped @ (near / degree)

    ends, others = pairs.T, pairs.T.flip(0)
    present = looped.has(*ends).to(degree)[:, None]
    sign = 1 - 2 * present
    new_degree = (degree[ends] + sign).clamp_(min=1)
    new_scaled = projected[ends] * new_degree.rsqrt()
    change = new_scaled - scaled[ends]
    rescaled_sums = sums[ends] + change + present * change.flip(0)
    new_weight = (near[ends] + sign * (others == target)[..., None]) / new_degree
    per_end = reach[ends] * change - (near / degree)[ends] * rescaled_sums
    per_end += new_weight * (rescaled_sums + sign * new_scaled.flip(0))
    own_degree = degree[target] + sign * (pairs == target).any(1, keepdim=True)
    return ((near / degree).T @ sums + per_end.sum(0)) * own_degree.clamp_(min=1).rsqrt()


class CoOccurrence:
    """A feature may be switched on only if it often occurs together with those that the node has."""

    def __init__(self, x: SparseMatrix) -> None:
        self.x = binarized(x)
        ones = self.x.to_scipy()
        together = SparseMatrix.from_scipy(ones.T @ ones > 0, x.device)
        linked = together.filtered(together.row != together.col)
        self.linked = linked.with_values(linked.values.to(x.values))
        degree = self.linked.row_sums()
        self.rarity = torch.where(degree > 0, degree.reciprocal(), 0)

    def allows(self, nodes: Tensor) -> Tensor:
        """[nodes, columns]. Switching a feature off is always allowed."""
        own = self.x.rows(nodes).dense
        weights = own * self.rarity
        return (own > 0) | (weights.sum(1, keepdim=True) / 2 < (self.linked @ weights.T).T)
