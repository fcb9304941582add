"""Metattack's approximate variant, A-Meta."""

import torch
from pydantic import PositiveFloat
from torch import Tensor

from graphsiege.attacks.engine.greedy import Objective
from graphsiege.attacks.engine.scores import FeatureGradient, PairGradient
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.metattack import MetaAttacker
from graphsiege.attacks.objectives.meta import HOPS, direct_factor, initial_weights
from graphsiege.graph.flips import Flips
from graphsiege.numerics.memory import require_memory
from graphsiege.settings import Share

# Arrays of [nodes, steps, classes] that are alive at once.
COPIES = 14


class MetaApprox(MetaAttacker):
    """Zügner and Günnemann (ICLR 2019): add up the gradients along the training, not differentiating through it."""

    lam: Share = 0.5
    inner_lr: PositiveFloat = 0.01

    def objective(self, knowledge: Knowledge, seed: int) -> Objective:
        graph = knowledge.graph
        needed = 4 * COPIES * graph.num_nodes * self.inner_steps * knowledge.task.num_classes
        require_memory(needed, graph.device, "A-Meta", "attacker=peega_parallel fits")
        return ApproximateObjective(self, Snapshot.of(graph), knowledge.train, *self.loss_terms(knowledge, seed), seed)


class ApproximateObjective:
    def __init__(
        self, settings: MetaApprox, state: Snapshot, train: Tensor, labels: Tensor, node_weights: Tensor, seed: int
    ) -> None:
        self.settings, self.state, self.train, self.seed = settings, state, train, seed
        self.labels, self.node_weights = labels, node_weights

    def apply(self, flips: Flips) -> None:
        self.state = self.state.after(flips)

    def trajectory(self, step: int) -> Tensor:
        """W₁W₂ before each step of Adam, as [features, classes, steps]."""
        settings, z, labels = self.settings, self.state.embed(self.train, HOPS), self.labels[self.train]
        # All is held transposed, since products and softmax are slow along a short last axis.
        widths, z_t, labels = (z.shape[1], settings.hidden, labels.shape[1]), z.T.contiguous(), labels.T.contiguous()
        first, second = (weight.T.contiguous() for weight in initial_weights(z, widths, self.seed, step))
        optimizer, products = torch.optim.Adam([first, second], lr=settings.inner_lr, fused=True), []
        for _ in range(settings.inner_steps):
            products.append(second @ first)
            by_product = ((products[-1] @ z_t).softmax(0) - labels).div_(len(z)) @ z
            first.grad, second.grad = second.T @ by_product, by_product @ first.T
            optimizer.step()
        return torch.stack(products).permute(2, 1, 0).contiguous()

    def gradients(self, step: int) -> tuple[PairGradient, FeatureGradient]:
        state, weights = self.state, self.trajectory(step)
        projected = state.x @ weights.flatten(1)
        hidden = state.propagate(projected)
        probabilities = state.propagate(hidden).unflatten(1, weights.shape[1:]).softmax(1)
        by_logits = (probabilities - self.labels[..., None]).flatten(1).mul_(self.node_weights[:, None])
        pairs = PairGradient(state, [direct_factor(state, projected, hidden, by_logits)])
        nothing = weights.new_zeros(0, len(weights))
        return pairs, FeatureGradient(state, HOPS, self.train[:0], nothing, by_logits, weights.flatten(1).T)
