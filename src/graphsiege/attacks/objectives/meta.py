"""The meta-gradient: how a flip changes the loss of a linear GCN that is trained after it."""

import torch
from torch import Tensor

from graphsiege.attacks.engine.embedding import table_factors, thin_factors
from graphsiege.attacks.engine.factors import DenseFactor
from graphsiege.attacks.engine.scores import FeatureGradient, PairGradient
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.objectives.unrolled import Descent, UnrolledTraining
from graphsiege.graph.flips import Flips
from graphsiege.graph.goal import LogitGradient
from graphsiege.numerics.randomness import generator, uniform

HOPS = 2
TRAINABLE_SQUARED_NORM = 1.5


def training_scale(z: Tensor) -> float:
    """The factor on the features at which the inner model's fixed steps fit its labels, as a victim would.

    On identity features, unscaled, it hardly leaves its initial weights.
    """
    return (TRAINABLE_SQUARED_NORM / z.square().sum(1).mean().clamp(min=1e-12).item()) ** 0.5


def initial_weights(like: Tensor, widths: tuple[int, int, int], seed: int, step: int) -> list[Tensor]:
    """Drawn afresh at every step, as in DeepRobust, and from the step's number, so that a search can resume."""
    source = generator(seed, step)
    return [uniform(widths[i : i + 2], widths[i + 1] ** -0.5, source).to(like) for i in range(2)]


def direct_factor(state: Snapshot, projected: Tensor, hidden: Tensor, by_logits: Tensor) -> DenseFactor:
    """The gradient by Â of a loss on logits = Â hidden = Â Â projected, with the weights held fixed."""
    left = torch.cat([by_logits, state.propagate(by_logits)], 1)
    return DenseFactor(left.mul_(state.scale), torch.cat([hidden, projected], 1).mul_(state.scale))


class MetaObjective:
    """`train_labels` are one-hot, and `outer` gives the gradient of the attacker's loss by all nodes' logits."""

    def __init__(
        self,
        state: Snapshot,
        train: Tensor,
        train_labels: Tensor,
        outer: LogitGradient,
        *,
        hidden: int,
        descent: Descent,
        seed: int,
    ) -> None:
        self.state, self.train, self.train_labels, self.outer = state, train, train_labels, outer
        self.widths = (state.x.shape[1], hidden, train_labels.shape[1])
        self.descent, self.seed = descent, seed

    def apply(self, flips: Flips) -> None:
        self.state = self.state.after(flips)

    def _backward(self, step: int) -> tuple[DenseFactor, FeatureGradient]:
        """The gradient by Â with the trained weights held fixed, and all that leads to the gradient by X."""
        state = self.state
        z = state.embed(self.train, HOPS)
        first, second = initial_weights(z, self.widths, self.seed, step)
        training = UnrolledTraining(z, self.train_labels, first, second, self.descent)
        projected = state.x @ training.weights
        hidden = state.propagate(projected)
        by_logits = self.outer(state.propagate(hidden))
        by_z = training.backward(state.x_t @ state.propagate(by_logits, HOPS))
        by_x = FeatureGradient(state, HOPS, self.train, by_z, by_logits, training.weights.T)
        return direct_factor(state, projected, hidden, by_logits), by_x

    def gradients(self, step: int) -> tuple[PairGradient, FeatureGradient]:
        direct, by_x = self._backward(step)
        through_training = table_factors(self.state, self.train, HOPS, by_x.gradient)
        return PairGradient(self.state, [*through_training, direct]), by_x

    def pair_gradient(self, step: int) -> PairGradient:
        """For the search in rounds."""
        direct, by_x = self._backward(step)
        return PairGradient(self.state, [*thin_factors(self.state, self.train, HOPS, by_x.gradient), direct])
