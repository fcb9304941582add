"""Metattack."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.attacks.engine.embedding import require_table_memory
from graphsiege.attacks.engine.greedy import FlipKinds, GreedyAttacker, Objective
from graphsiege.attacks.engine.snapshot import Snapshot
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.meta import HOPS, MetaObjective
from graphsiege.attacks.objectives.surrogates import LinearGcn, guessed_labels, train_surrogate
from graphsiege.attacks.objectives.unrolled import Descent
from graphsiege.attacks.rules import Rules
from graphsiege.attacks.threat import ThreatModel
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.goal import Goal, cross_entropy_gradient
from graphsiege.settings import DropoutRate, Share


class MetaAttacker(GreedyAttacker):
    """What the exact and the approximate Metattack share."""

    flip: FlipKinds = "edges"
    lam: Share = 0.0
    """The weight of the training nodes in the attacker's loss: 0 is Meta-Self, 1 is Meta-Train."""
    hidden: PositiveInt = 16
    inner_steps: PositiveInt = 100
    singleton_filter: bool = True
    degree_test: bool = False

    @property
    def threat(self) -> ThreatModel:
        edges, features = self.flip != "features", self.flip != "edges"
        return ThreatModel(labels="train", changes_edges=edges, changes_features=features)

    def rules(self, knowledge: Knowledge, constraints: Constraints) -> Rules:
        return Rules(knowledge.graph, constraints, singleton_filter=self.singleton_filter, degree_test=self.degree_test)

    def loss_terms(self, knowledge: Knowledge, seed: int) -> tuple[Tensor, Tensor]:
        """One-hot labels for all nodes, self-trained outside the training set, and each node's weight."""
        task, like = knowledge.task, knowledge.graph.x.values
        labels = torch.zeros_like(task.graph.degree).index_copy(0, task.train, task.train_labels)
        if self.lam < 1:
            labels = guessed_labels(train_surrogate(LinearGcn(), task, seed), task)
        on_others = knowledge.goal.sparing(task.train).guessing(labels)
        on_train = Goal(task.train, task.train_labels, balanced=on_others.balanced)
        labels = labels.index_copy(0, on_others.nodes, on_others.known_labels)
        one_hot_labels = one_hot(labels, task.num_classes).to(like)
        others, train = (goal.weights_of_all(one_hot_labels) for goal in (on_others, on_train))
        return one_hot_labels, (1 - self.lam) * others + self.lam * train


class Metattack(MetaAttacker):
    """Zügner and Günnemann (ICLR 2019): differentiate the loss through the training of a linear GCN. Exact."""

    inner_lr: PositiveFloat = 0.1
    momentum: DropoutRate = 0.9

    def objective(self, knowledge: Knowledge, seed: int) -> Objective:
        state, train = Snapshot.of(knowledge.graph), knowledge.train
        require_table_memory(state, len(train), HOPS, "Metattack", "attacker=prbcd and peega_parallel fit")
        labels, weights = self.loss_terms(knowledge, seed)
        descent = Descent(self.inner_steps, self.inner_lr, self.momentum)
        outer = cross_entropy_gradient(labels, weights)
        return MetaObjective(state, train, labels[train], outer, hidden=self.hidden, descent=descent, seed=seed)
