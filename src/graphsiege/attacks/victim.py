"""The model under attack, and the ways in which an attacker can meet it."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from graphsiege.attacks.threat import Mode
from graphsiege.defenses.defender import Defender
from graphsiege.defenses.trained import Trained
from graphsiege.errors import ContractError, InputError, NotApplicable
from graphsiege.graph.dataset import Dataset, Task
from graphsiege.graph.graph import Graph
from graphsiege.metrics.metric import Metric
from graphsiege.training.predictor import Predictor
from graphsiege.training.trainer import TrainerOptions


@dataclass(eq=False)
class Victim:
    """A model with the clean data and all that decides its training. It is trained when first needed, and once."""

    dataset: Dataset
    defender: Defender | Trained
    runs: int = 1
    seed: int = 0
    metric: Metric | None = None
    """None: the one that suits the data."""
    inductive: bool = False
    train_seconds: float = field(default=0.0, init=False)
    _predictor: Predictor | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.inductive and self.defender.is_trained:
            raise InputError("inductive=true changes how a model is trained, and this one is trained already")
        if self.inductive:
            self.require_other_graphs()

    def require_other_graphs(self) -> None:
        if not self.defender.predicts_on_other_graphs:
            raise NotApplicable("it learns the graph that it trains on, so it cannot predict on another")

    @property
    def key_parts(self) -> list[Any]:
        """What decides the trained model, beside the data."""
        if self.defender.is_trained:
            return [self.defender]
        return [self.defender, self.runs, self.seed, self.metric and self.metric.guide, self.inductive]

    def task(self, dataset: Dataset) -> Task:
        """What it learns from, given the clean data or an attacked version."""
        return dataset.task(metric=self.metric, inductive=self.inductive)

    def predictor(self, options: TrainerOptions | None = None) -> Predictor:
        """Trained on the clean data."""
        if self._predictor is None:
            start, task = time.perf_counter(), self.task(self.dataset)
            self._predictor = self.defender.fit(task, runs=self.runs, seed=self.seed, options=options)
            self.train_seconds = time.perf_counter() - start
        return self._predictor

    def with_defender(self, defender: Defender | Trained) -> Victim:
        return self if defender == self.defender else replace(self, defender=defender)


@dataclass(frozen=True)
class Design:
    """What an attacker who knows the victim's design is told."""

    defender: Defender | Trained
    mode: Mode
    inductive: bool = False


def affordable_share(predictor: Predictor) -> float:
    """How much of its usual length a search should have, given how slowly the model answers."""
    return predictor.query_cost ** (-2 / 3)


class Oracle:
    """The victim as a query attacker meets it: a graph in the user's units goes in, and queries are counted."""

    def __init__(self, victim: Victim, *, gives_scores: bool) -> None:
        self._victim = victim
        self._gives_scores = gives_scores
        self.queries = 0

    @property
    def affordable_share(self) -> float:
        return affordable_share(self._victim.predictor())

    def predict(self, graph: Graph) -> Tensor:
        """The class of each node, by the runs' average probabilities."""
        return self._ask(graph).exp().mean(1).argmax(1)

    def log_probabilities(self, graph: Graph) -> Tensor:
        """[nodes, runs, classes]."""
        if not self._gives_scores:
            raise ContractError("the attacker asked for the victim's scores, but its threat model has only predictions")
        return self._ask(graph)

    def _ask(self, graph: Graph) -> Tensor:
        self._victim.require_other_graphs()
        predictor = self._victim.predictor()
        self.queries += 1
        with torch.no_grad():
            return predictor.log_probabilities(graph)
