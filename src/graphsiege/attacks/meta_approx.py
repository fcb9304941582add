"""Metattack's approximate variant, A-Meta."""

from pydantic import PositiveFloat

from graphsiege.attacks.engine.greedy import Objective
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.metattack import MetaAttacker
from graphsiege.attacks.objectives.meta_approx import ApproximateObjective
from graphsiege.numerics.memory import require_memory
from graphsiege.settings import Share

# Arrays of [nodes, steps, classes] that are alive at once, if the training's path has as many directions as steps.
COPIES = 14


class MetaApprox(MetaAttacker):
    """Zügner and Günnemann (ICLR 2019): add up the gradients along the training, not differentiating through it."""

    lam: Share = 0.5
    inner_lr: PositiveFloat = 0.01

    def objective(self, knowledge: Knowledge, seed: int) -> Objective:
        graph = knowledge.graph
        needed = 4 * COPIES * graph.num_nodes * self.inner_steps * knowledge.task.num_classes
        require_memory(needed, graph.device, "A-Meta", "attacker=peega_parallel fits")
        labels, weights = self.loss_terms(knowledge, seed)
        return ApproximateObjective(
            Snapshot.of(graph),
            knowledge.train,
            labels,
            weights,
            hidden=self.hidden,
            steps=self.inner_steps,
            lr=self.inner_lr,
            seed=seed,
        )
