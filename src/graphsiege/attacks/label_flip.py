"""The attacker who changes labels."""

import math
from typing import ClassVar

import torch
from torch import Tensor

from graphsiege.attacks.attacker import Access, require_possible
from graphsiege.attacks.direct import DirectAttacker
from graphsiege.attacks.engine.retraining import class_pairs, clean_probabilities, most_poisonous
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.objectives.labels import LabelInfluence, embedding
from graphsiege.attacks.threat import Mode, ThreatModel
from graphsiege.errors import NotApplicable
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.permissions import Permissions
from graphsiege.graph.perturbations.label_flips import LabelFlips
from graphsiege.metrics.metric import rarest_class

ROUNDS = 10


class LabelFlip(DirectAttacker):
    """Changes training and validation labels. A linear stand-in proposes several sets, and the real defender judges.

    A rate is a share of those labels.
    """

    default_mode: ClassVar[Mode] = "poisoning"

    oracle: bool = True

    @property
    def threat(self) -> ThreatModel:
        return ThreatModel(
            labels="targets" if self.oracle else "train",
            validation=True,
            victim="weights",
            changes_edges=False,
            changes_labels=True,
        )

    @property
    def target_access(self) -> Access:
        """Targets are test nodes, whose own labels never change."""
        return "any"

    def budget_unit(self, dataset: Dataset) -> int:
        return len(dataset.split.train) + len(dataset.split.val)

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> LabelFlips:
        if knowledge.mode == "evasion":
            raise NotApplicable("labels matter only while a model learns, so label_flip needs one to train and poison")
        search = LabelSearch(knowledge, constraints, seed)
        require_possible(budget, len(search.nodes))
        if not search.may_flip.any():
            raise NotApplicable("the attacker controls no training or validation node, so it has no label to change")
        return most_poisonous(knowledge, search.candidates(budget, math.ceil(ROUNDS * self.effort)), seed)


class LabelSearch:
    """Its labelled nodes are those for training, followed by those for validation."""

    def __init__(self, knowledge: Knowledge, constraints: Constraints, seed: int) -> None:
        task, allowed = knowledge.task, Permissions(knowledge.graph, constraints)
        self.nodes, self.labels = torch.cat([task.train, task.val]), torch.cat([task.train_labels, task.val_labels])
        self.is_training = torch.arange(len(self.nodes), device=self.nodes.device) < len(task.train)
        self.may_flip = allowed.controlled[self.nodes] & (allowed.room[self.nodes] > 0)
        probabilities = clean_probabilities(knowledge)
        self.sureness = probabilities[self.nodes, self.labels]
        self.goal = knowledge.goal.sparing(task.train).guessing(probabilities.argmax(1))
        self.classes = probabilities.shape[1]
        embedded = embedding(knowledge.scaled().graph.undirected, seed)
        self.influence = LabelInfluence(embedded, self.nodes, self.goal, self.classes)

    def candidates(self, budget: int, rounds: int) -> dict[str, LabelFlips]:
        """Most defenders learn from training labels alone, but validation labels choose their epoch and threshold."""
        places = {"training first": self.is_training, "both parts": torch.ones_like(self.is_training)}
        proposed = {
            f"{rule}, {place}": self._flipped(budget, rounds, first, swaps)
            for place, first in places.items()
            for rule, swaps in self._rules().items()
        }
        if self.goal.hidden is not None or self.goal.balanced:
            proposed["all but the plainest cases"] = self._narrowed(budget)
        found: dict[str, LabelFlips] = {}
        for name, labels in proposed.items():
            labels = self._keeping_every_class(labels)
            flips = torch.stack([self.nodes, labels], 1)[labels != self.labels]
            if not any(torch.equal(flips, earlier.labels) for earlier in found.values()):
                found[name] = LabelFlips(flips)
        return found

    def _narrowed(self, budget: int) -> Tensor:
        """The hidden or rarest class loses the nodes that the victim is least sure of, which raises its threshold."""
        sizes = torch.bincount(self.labels, minlength=self.classes)
        narrowed = rarest_class(sizes.tolist()) if self.goal.hidden is None else self.goal.hidden
        sizes[narrowed] = -1
        places = []
        for part in (~self.is_training, self.is_training):
            members = (part & (self.labels == narrowed)).nonzero()[:, 0]
            doubtful = members[self.sureness[members].argsort(stable=True)[:-1]]
            places.append(doubtful[self.may_flip[doubtful]])
        return self.labels.index_fill(0, torch.cat(places)[:budget], sizes.argmax())

    def _rules(self) -> dict[str, Tensor]:
        """Masks [old class, new class] of the flips to prefer. A model learns flips that agree, and not noise."""
        free = ~torch.eye(self.classes, dtype=torch.bool, device=self.labels.device)
        first, second = class_pairs(self.labels, self.classes, self.goal.hidden).T
        paired = torch.zeros_like(free)
        paired[first, second] = True
        paired[second, first] = self.goal.hidden is None
        return {"any class": free, "paired classes": paired}

    def _flipped(self, budget: int, rounds: int, first: Tensor, swaps: Tensor) -> Tensor:
        """All labels, after the most harmful flips. Those at `first` and in `swaps` go before any other."""
        labels = self.labels.clone()
        for done in range(1, rounds + 1):
            gains = self.influence.gains(labels).scatter(1, self.labels[:, None], -torch.inf)
            is_preferred = first[:, None] & swaps[self.labels] & (gains > 0)
            bonus = 2 * gains.nan_to_num(0, 0, 0).abs().max()
            gains, classes = torch.where(is_preferred, gains + bonus, gains).max(1)
            is_flipped = labels != self.labels
            open_places = (self.may_flip & ~is_flipped).nonzero()[:, 0]
            count = math.ceil(budget * done / rounds) - int(is_flipped.sum())
            chosen = open_places[gains[open_places].argsort(descending=True, stable=True)[:count]]
            labels[chosen] = classes[chosen]
        return labels

    def _keeping_every_class(self, labels: Tensor) -> Tensor:
        """A class that vanished from training or validation would be noticed, and no metric could choose an epoch."""
        for part in (self.is_training, ~self.is_training):
            while len(lost := (part & ~torch.isin(self.labels, labels[part])).nonzero()):
                labels[lost[0]] = self.labels[lost[0]]
        return labels
