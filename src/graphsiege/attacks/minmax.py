"""The min-max topology attack."""

from collections.abc import Callable
from typing import ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt

from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.objectives.gcn import GcnObjective
from graphsiege.attacks.pgd import Pgd
from graphsiege.numerics.randomness import generator

DROPOUT = 0.5


class MinMax(Pgd):
    """Xu et al. (IJCAI 2019): PGD against a GCN that goes on training on the relaxed graph."""

    # With PGD's 200 the graph and the model overshoot each other, and validation accuracy stays higher.
    default_steps: ClassVar[dict[str, float]] = {"ce": 50.0, "cw": 0.1}

    inner_steps: PositiveInt = 1
    inner_lr: PositiveFloat = 0.01

    def model_update(self, objective: GcnObjective, seed: int) -> Callable[[Snapshot], None]:
        weights = [tensor.clone().requires_grad_() for layer in objective.layers for tensor in layer]
        objective.layers = list(zip(weights[::2], weights[1::2], strict=True))
        optimizer, source = torch.optim.Adam(weights, lr=self.inner_lr, fused=True), generator(seed, 1)

        @torch.enable_grad()
        def update(state: Snapshot) -> None:
            for _ in range(self.inner_steps):
                keep = torch.rand(state.num_nodes, weights[0].shape[1], generator=source, device="cpu") >= DROPOUT
                optimizer.zero_grad()
                objective.loss(
                    objective.logits(state.x @ weights[0], state.propagate, keep.to(weights[0]) / (1 - DROPOUT))
                ).backward()
                optimizer.step()

        return update
