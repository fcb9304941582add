"""Threat models: what an attacker declares that it needs, and the knowledge that it is handed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeVar

import torch
from torch import Tensor

from graphsiege.defenses.defender import Defender
from graphsiege.errors import ContractError
from graphsiege.graph.dataset import UNLABELLED, Dataset, Task
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.training.fit import Model

Mode = Literal["poisoning", "evasion"]
T = TypeVar("T")


@dataclass(frozen=True)
class ThreatModel:
    """Every attacker sees the edges. This says what else it sees, and what it changes."""

    features: bool = True
    split: bool = False
    """Which nodes are training nodes."""
    labels: Literal["none", "train", "targets", "all"] = "none"
    """`targets` is those of the training nodes and of the targets."""
    victim: Literal["none", "predictions", "design"] = "none"
    """Its predicted classes on graphs of the attacker's choosing, or its architecture and settings."""
    changes_edges: bool = True
    changes_features: bool = False


class Oracle:
    """The victim as a query attacker meets it: a graph goes in, predicted classes come out, queries are counted."""

    def __init__(self, train: Callable[[], Model]) -> None:
        self._train = train
        self.queries = 0

    @cached_property
    def _model(self) -> Model:
        return self._train()

    def predict(self, graph: Graph) -> Tensor:
        """The class of each node by the runs' average probabilities."""
        self.queries += 1
        return self._model.mean_probabilities(graph).argmax(1)


@dataclass(frozen=True)
class Victim:
    """The model under attack, as the job will train it."""

    defender: Defender
    runs: int = 1
    seed: int = 0
    mode: Mode = "poisoning"


@dataclass(frozen=True, eq=False)
class Knowledge:
    """All that one attacker gets. Reading a part that its threat model does not declare is an error."""

    graph: Graph
    targets: Tensor | None = None
    """The nodes to be misclassified. None: as many nodes as possible."""
    target_budgets: Tensor | None = None
    _train: Tensor | None = None
    _task: Task | None = None
    _labels: Tensor | None = None
    _oracle: Oracle | None = None
    _victim: Victim | None = None

    @classmethod
    def granted(
        cls,
        threat: ThreatModel,
        dataset: Dataset,
        victim: Victim | None = None,
        targets: Tensor | None = None,
        target_budgets: Tensor | None = None,
    ) -> Knowledge:
        graph, train = dataset.graph, dataset.split.train
        if not threat.features:
            graph = replace(graph, x=SparseMatrix.identity(graph.num_nodes, graph.device))
        # Counted from the training labels, so that no other label can matter.
        labels, nobody = dataset.labels[train], train[:0]
        task = Task(graph, int(labels.max()) + 1, train, labels, nobody, nobody)
        oracle = None
        if victim and threat.victim == "predictions":
            oracle = Oracle(lambda: victim.defender.fit(dataset.task(), runs=victim.runs, seed=victim.seed))
        revealed = dataset.labels if threat.labels == "all" else None
        if threat.labels == "targets" and targets is not None:
            revealed = torch.full_like(dataset.labels, UNLABELLED).index_copy(0, targets, dataset.labels[targets])
        return cls(
            graph,
            targets,
            target_budgets,
            _train=train if threat.split or threat.labels != "none" else None,
            _task=task if threat.labels != "none" else None,
            _labels=revealed,
            _oracle=oracle,
            _victim=victim if threat.victim == "design" else None,
        )

    @property
    def train(self) -> Tensor:
        return _declared(self._train, "the training nodes")

    @property
    def task(self) -> Task:
        """The training nodes with their labels, and no validation nodes."""
        return _declared(self._task, "the training labels")

    @property
    def labels(self) -> Tensor:
        return _declared(self._labels, "labels beyond the training set")

    @property
    def oracle(self) -> Oracle:
        return _declared(self._oracle, "the victim's predictions")

    @property
    def victim(self) -> Victim:
        return _declared(self._victim, "the victim's design")

    @property
    def queries(self) -> int:
        return self._oracle.queries if self._oracle else 0

    def required_targets(self) -> tuple[Tensor, Tensor]:
        """The targets and the budget of each."""
        return _declared(self.targets, "targets"), _declared(self.target_budgets, "the targets' budgets")

    def aimed_at(self, excluding: Tensor | None = None) -> Tensor:
        """The targets, or without any, all nodes but the excluded ones."""
        if self.targets is not None:
            return self.targets
        nodes = torch.arange(self.graph.num_nodes, device=self.graph.device)
        return nodes if excluding is None else nodes[~torch.isin(nodes, excluding)]


def _declared(part: T | None, name: str) -> T:
    if part is None:
        raise ContractError(f"the attacker asked for {name}, which it was not given; see its threat model")
    return part
