"""The adaptive attack."""

from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.attacks.adaptive.gradient import DenseGradient, channel_gradient
from graphsiege.attacks.adaptive.stand_ins import StandIn, require_covered
from graphsiege.attacks.constraints import Constraints
from graphsiege.attacks.engine.rounds import RoundsAttacker
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.meta_objective import HOPS, confidence_gradient, initial_weights, training_scale
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.surrogates import SEED_OFFSET, guessed_labels, train_surrogate
from graphsiege.attacks.threat import Knowledge, ThreatModel
from graphsiege.attacks.unrolled import Descent, UnrolledTraining
from graphsiege.defenses.gnat import Gnat
from graphsiege.graph.flips import Flips
from graphsiege.graph.memory import require_memory
from graphsiege.graph.randomness import generator, sample_indices

BYTES_PER_PAIR = 48
HIDDEN = 16
LABELLING_RUNS = 3


class Adaptive(RoundsAttacker):
    """Knows the defender's design, and takes meta-gradients through a linear stand-in for it, preprocessing included.

    It sees the training labels, but neither the validation labels nor the victim's weights.
    """

    round_share: Annotated[float, Field(gt=0, le=1)] = 0.005
    inner_steps: PositiveInt = 100
    refreshes: PositiveInt = 4
    """How often in the search a defender's own earlier stages are run again."""

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(labels="train", victim="design")

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Flips:
        graph = knowledge.graph
        require_covered(knowledge.victim.defender)
        require_memory(
            BYTES_PER_PAIR * graph.num_nodes**2, graph.device, "the adaptive attack", "attacker=cluster_meta fits"
        )
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        return self.search(
            AdaptiveObjective(self, knowledge, budget, seed), nodes, Rules(graph, constraints), budget, seed
        )


class AdaptiveObjective:
    def __init__(self, settings: Adaptive, knowledge: Knowledge, budget: int, seed: int) -> None:
        self.settings, self.victim, self.budget, self.seed = settings, knowledge.victim, budget, seed
        self.graph, task = knowledge.graph, knowledge.task
        self.stand_in, self.refreshed = StandIn(self.victim.defender, self.graph), -1
        classes = guessed_labels(train_surrogate(Gnat(epochs=50), task, seed, LABELLING_RUNS), task)
        self.labels = one_hot(classes, task.num_classes).to(self.graph.x.values)
        others = knowledge.aimed_at(excluding=task.train)
        self.outer = confidence_gradient(self.labels, others)
        # Its own guesses stand in for the validation labels that the defender will have.
        val = others[sample_indices(len(others), len(task.train), generator(seed, 3)).to(others.device)]
        self.task = replace(task, val=val, val_labels=classes[val])
        x = self.graph.x
        self.x = x.with_values(x.values * training_scale(Snapshot.of(self.graph).embed(task.train, HOPS)))
        self.training: UnrolledTraining | None = None

    def apply(self, flips: Flips) -> None:
        self.graph = flips.apply(self.graph)

    def pair_gradient(self, step: int) -> DenseGradient:
        poisoning = self.victim.mode == "poisoning"
        if (due := poisoning * step * self.settings.refreshes // self.budget) > self.refreshed:
            staged, _ = self.victim.defender.specialised(replace(self.task, graph=self.graph), self.seed + SEED_OFFSET)
            self.stand_in.defender, self.refreshed = staged, due  # type: ignore[assignment]

        def train_on(z: Tensor) -> UnrolledTraining:
            if poisoning or self.training is None:
                first, second = initial_weights(z, (z.shape[1], HIDDEN, self.labels.shape[1]), self.seed, step)
                self.training = UnrolledTraining(
                    z, self.labels[self.task.train], first, second, Descent(self.settings.inner_steps)
                )
            return self.training

        x, channels = self.x, self.stand_in(self.graph)
        return DenseGradient(
            channel_gradient(x, channels, self.task.train, self.outer, train_on, poisoning), self.graph
        )
