"""The PGD topology attack."""

from collections.abc import Callable
from typing import ClassVar, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from graphsiege.attacks.attacker import Attacker, require_possible
from graphsiege.attacks.engine.projected import ProjectedSearch
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.gcn import GcnObjective
from graphsiege.attacks.objectives.surrogates import gcn_layers, guessed_labels, train_surrogate
from graphsiege.attacks.threat import ThreatModel
from graphsiege.defenses.gcn import Gcn
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.numerics.randomness import generator
from graphsiege.progress import progress


class Pgd(Attacker):
    """Xu et al. (IJCAI 2019): relax the flips, ascend the loss of a GCN trained on the clean graph, and round."""

    default_steps: ClassVar[dict[str, float]] = {"ce": 200.0, "cw": 0.1}

    loss: Literal["ce", "cw"] = "ce"
    nodes: Literal["train", "all"] = "train"
    """Whose loss to raise. Outside the training set the labels are the GCN's own.

    Under evasion, or with targets or a hidden class, it is that of the nodes that are scored.
    """
    epochs: PositiveInt = 200
    step_size: PositiveFloat | None = None
    """Step t is this over sqrt(t + 1). None: the default for the loss."""
    draws: NonNegativeInt = 20

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="train")

    def model_update(self, objective: GcnObjective, seed: int) -> Callable[[Snapshot], None]:
        """What happens to the GCN before each step on the graph. Here it is frozen."""
        return lambda state: None

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        knowledge = knowledge.scaled()
        task, search = knowledge.task, ProjectedSearch(knowledge.graph, constraints, budget)
        require_possible(budget, search.rules.possible_edge_flips())
        model = train_surrogate(Gcn(), task, seed)
        goal = knowledge.goal.preferring(task.train) if self.nodes == "train" else knowledge.goal
        objective = GcnObjective(gcn_layers(model), goal.guessing(guessed_labels(model, task)), self.loss)
        update, size = self.model_update(objective, seed), self.step_size or self.default_steps[self.loss]
        with progress(type(self).__name__, self.epochs, "step") as bar:
            for epoch in range(self.epochs):
                update(search.state)
                search.step(objective.gradient(search.state), size / (epoch + 1) ** 0.5)
                bar.update()
        return search.best_rounding(objective.value, self.draws, generator(seed))
