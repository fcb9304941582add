"""InfMax."""

import math
from typing import Literal

import torch
from pydantic import PositiveFloat
from torch import Tensor

from graphsiege.attacks.engine.feature_vector import FeatureVectorAttacker, spread_greedily
from graphsiege.attacks.engine.snapshot import Snapshot

NODES_AT_ONCE = 32


class InfMax(FeatureVectorAttacker):
    """Ma et al. (WSDM 2022): maximise the expected number of nodes whose received influence passes a threshold."""

    thresholds: Literal["uniform", "normal"] = "uniform"
    spread: PositiveFloat = 0.01
    """The width of the thresholds' distribution."""

    def passed(self, influence: Tensor) -> Tensor:
        if self.thresholds == "uniform":
            return influence.clamp(max=self.spread)
        return (influence / (self.spread * 2**0.5)).erf()

    def select(self, state: Snapshot, eligible: Tensor, count: int) -> Tensor:
        """`passed` is concave, so a node's gain only falls as others are chosen, and its last value is a bound."""
        steepest = 1 if self.thresholds == "uniform" else math.sqrt(2 / math.pi) / self.spread
        bounds, received = steepest * self.arrivals(state), torch.zeros_like(state.scale)

        def gains(chosen: list[int], eligible: Tensor) -> Tensor:
            if chosen:
                received.add_(self._sent(state, state.looped.col.new_tensor(chosen[-1:])))
            stale, best = eligible.clone(), -math.inf
            while len(waiting := (stale & (bounds >= best)).nonzero()[:, 0]):
                nodes = waiting[bounds[waiting].topk(min(NODES_AT_ONCE, len(waiting))).indices]
                bounds[nodes] = (self.passed(received + self._sent(state, nodes)) - self.passed(received)).sum(0)
                stale[nodes], best = False, max(best, bounds[nodes].max().item())
            return bounds

        return spread_greedily(state, eligible, count, gains)

    def _sent(self, state: Snapshot, nodes: Tensor) -> Tensor:
        """[all nodes, `nodes`]: the chance that a walk from the first ends at the second."""
        chances = state.one_hot(nodes)
        for _ in range(self.walk_length):
            chances = state.walk @ chances
        return chances
