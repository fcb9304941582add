"""The adaptive attack."""

from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.attacks.adaptive.gradient import DenseGradient, LinearModel
from graphsiege.attacks.adaptive.stand_ins import StandIn, require_covered
from graphsiege.attacks.adaptive.teachers import AllTeachers
from graphsiege.attacks.engine.rounds import RoundsAttacker
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.meta import HOPS, initial_weights, training_scale
from graphsiege.attacks.objectives.surrogates import SEED_OFFSET
from graphsiege.attacks.objectives.unrolled import Descent, UnrolledTraining
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.defenses.gnat_plus import GnatPlus, Teachers
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.flips import Flips
from graphsiege.numerics.memory import require_memory

BYTES_PER_PAIR = 48
HIDDEN = 16


class Adaptive(RoundsAttacker):
    """Knows the defender's design, and takes gradients through a stand-in for it, preprocessing included.

    It sees the training labels, but neither the validation labels nor the victim's weights.
    """

    round_share: Annotated[float, Field(gt=0, le=1)] = 0.05
    revisions: NonNegativeInt = 20
    sharpness: PositiveFloat = 2.5
    """The factor on the stand-in's logits in the attacker's loss."""
    inner_steps: PositiveInt = 100

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="train", victim="design")

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        knowledge = knowledge.scaled()
        graph = knowledge.graph
        require_covered(knowledge.victim.defender)
        require_memory(
            BYTES_PER_PAIR * graph.num_nodes**2, graph.device, "the adaptive attack", "attacker=cluster_meta fits"
        )
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        return self.search(AdaptiveObjective(self, knowledge, seed), nodes, Rules(graph, constraints), budget, seed)


class AdaptiveObjective:
    def __init__(self, settings: Adaptive, knowledge: Knowledge, seed: int) -> None:
        self.settings, self.seed, self.poisoning = settings, seed, knowledge.victim.mode == "poisoning"
        self.graph, self.task, defender = knowledge.graph, knowledge.task, knowledge.victim.defender
        self.stand_in = StandIn(defender, self.graph)
        # The best guess of the true classes that the training labels allow.
        guesses = Teachers(GnatPlus(epochs=50), self.task, seed + SEED_OFFSET).beliefs(self.graph)
        self.labels = one_hot(guesses.argmax(1), self.task.num_classes).to(guesses)
        self.goal = knowledge.goal.sparing(self.task.train)
        self.others = self.goal.nodes
        guessed = replace(self.task, val=self.others, val_labels=guesses.argmax(1)[self.others])
        self.teachers = AllTeachers(defender, guessed) if isinstance(defender, GnatPlus) else None
        x = self.graph.x
        self.x = x.with_values(x.values * training_scale(Snapshot.of(self.graph).embed(self.task.train, HOPS)))
        self.training: UnrolledTraining | None = None

    def apply(self, flips: Flips) -> None:
        self.graph = flips.apply(self.graph)

    def pair_gradient(self, step: int) -> DenseGradient:
        model = LinearModel(self.x, self.stand_in(self.graph), self.task.train, lambda z: self._train_on(z, step))
        outer = self.goal.confidence_gradient(self.labels, self.settings.sharpness)
        gradient = model.gradient(outer(model.logits), through_training=self.poisoning)
        if self.teachers:
            gradient = self.teachers.gradient(self.graph, model.logits, gradient)
        return DenseGradient(gradient, self.graph)

    def _train_on(self, z: Tensor, step: int) -> UnrolledTraining:
        if self.poisoning or self.training is None:
            first, second = initial_weights(z, (z.shape[1], HIDDEN, self.labels.shape[1]), self.seed, step)
            descent = Descent(self.settings.inner_steps)
            self.training = UnrolledTraining(z, self.labels[self.task.train], first, second, descent)
        return self.training
