"""What a node's features say about its class, given beliefs about the classes of all other nodes."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from graphsiege.graph.reduction import principal_components, tf_idf
from graphsiege.graph.similarity import cosine_blocks
from graphsiege.numerics.normalize import inverse_sqrt
from graphsiege.numerics.sparse import SparseMatrix

RIDGE = 3.0
EXACT_AXES = 128
# The axes are found only roughly, so a later one may be a little stronger than the last that was found.
HEADROOM = 1.2
LOOKALIKES = 10
LOOKALIKE_WEIGHT = 0.25
# Finding lookalikes compares all pairs of nodes, which takes too long on a larger graph.
MOST_NODES_COMPARED = 5000
TINY = 1e-12

_known: WeakKeyDictionary[SparseMatrix, Evidence] = WeakKeyDictionary()


def unit_on_average(rows: Tensor) -> Tensor:
    return rows / rows.norm(dim=1).mean().clamp(min=TINY)


class Regression:
    """Ridge regression on TF-IDF rows. It is exact along the strongest axes, and shrinks all others by one factor."""

    def __init__(self, x: SparseMatrix) -> None:
        self.rows = rows = tf_idf(x)
        with torch.no_grad():
            axes = torch.linalg.qr(rows.T @ principal_components(rows, EXACT_AXES)).Q
        self.components = rows @ axes
        strengths = self.components.square().sum(0)
        self.common_gain = 1 / (HEADROOM * strengths.min() + RIDGE)
        self.own_gains = (1 / (strengths + RIDGE) - self.common_gain)[:, None]
        lengths = rows.with_values(rows.values.square()).row_sums()[:, None]
        self.leverage = self.components.square() @ self.own_gains + self.common_gain * lengths

    def evidence(self, beliefs: Tensor) -> Tensor:
        """Each node's class scores by a regression on all the other nodes, so that no belief confirms itself."""
        targets, rows, components = beliefs - beliefs.mean(0), self.rows, self.components
        fitted = components @ (self.own_gains * (components.T @ targets))
        fitted = fitted + self.common_gain * (rows @ (rows.T @ targets))
        return unit_on_average((fitted - self.leverage * targets) / (1 - self.leverage))


@torch.no_grad()
def lookalikes(rows: SparseMatrix) -> SparseMatrix:
    """Weights [nodes, nodes] between each node and the few that are most like it.

    A weight is the cosine less that of the first node which is left out, so it does not matter how ties are broken.
    """
    size = rows.shape[0]
    count = min(LOOKALIKES, size - 1)
    blocks = [block.scatter_(1, nodes[:, None], 0).topk(count + 1) for nodes, block in cosine_blocks(rows)]
    cosines, others = (torch.cat(part) for part in zip(*blocks, strict=True))
    weights = (cosines[:, :count] - cosines[:, count:]).flatten()
    nodes = torch.arange(size, device=rows.device).repeat_interleave(count)
    one_way = SparseMatrix.from_entries(nodes, others[:, :count].flatten(), weights, (size, size))
    both_ways = one_way + one_way.T
    return both_ways.scaled(rows=inverse_sqrt(both_ways.row_sums()))


class Evidence:
    """The regression's scores, and on a small graph also the beliefs about each node's lookalikes."""

    def __init__(self, x: SparseMatrix) -> None:
        self.regression = Regression(x)
        self.lookalikes = None
        if x.shape[0] <= MOST_NODES_COMPARED:
            rows = self.regression.rows
            # An attacker's gradient stores the zeros too, which would only cost time.
            self.lookalikes = lookalikes(rows.filtered(rows.values != 0))

    @classmethod
    def of(cls, x: SparseMatrix) -> Evidence:
        """Edge flips leave the features the same object, so it is found once for as long as they live."""
        if x.values.requires_grad:
            return cls(x)
        if x not in _known:
            _known[x] = cls(x)
        return _known[x]

    def __call__(self, beliefs: Tensor) -> Tensor:
        """Class scores [nodes, classes] from probabilities of that shape."""
        scores = self.regression.evidence(beliefs)
        if self.lookalikes is None:
            return scores
        nearby = unit_on_average(self.lookalikes @ (beliefs - beliefs.mean(0)))
        return unit_on_average(scores + LOOKALIKE_WEIGHT * nearby)
