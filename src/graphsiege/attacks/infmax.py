"""InfMax."""

from typing import Literal

from pydantic import PositiveFloat
from torch import Tensor

from graphsiege.attacks.engine.feature_vector import FeatureVectorAttacker, spread_greedily
from graphsiege.attacks.engine.snapshot import Snapshot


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
        sent = self.walks(state).T

        def gains(chosen: list[int]) -> Tensor:
            so_far = sent.rows(sent.col.new_tensor(chosen))
            received = so_far.column_sums(so_far.values)[sent.col]
            return sent.with_values(self.passed(received + sent.values) - self.passed(received)).row_sums()

        return spread_greedily(state, eligible, count, gains)
