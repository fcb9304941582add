"""All that an attacker is handed."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from graphsiege.attacks.threat import Mode, ThreatModel
from graphsiege.attacks.victim import Design, Oracle, Victim
from graphsiege.errors import ContractError
from graphsiege.graph.dataset import UNLABELLED, Dataset, Task
from graphsiege.graph.encoding import Encoding
from graphsiege.graph.goal import Goal
from graphsiege.graph.graph import Graph
from graphsiege.graph.perturbations.contract import Perturbation
from graphsiege.graph.scaling import Scaling
from graphsiege.numerics.randomness import derive_seed
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.training.predictor import Predictor

T = TypeVar("T")
# Part of the seeds on which an attacker retrains the victim, so that they are never those that the job scores.
RETRAINING_STREAM = 7


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Reading a part that the attacker's threat model does not declare is an error."""

    graph: Graph
    """With features in the user's units. See `scaled`."""
    goal: Goal
    mode: Mode = "poisoning"
    targets: Tensor | None = None
    """The nodes of a targeted attack, which are then also the goal's."""
    target_budgets: Tensor | None = None
    findings: dict[str, Any] = field(default_factory=dict)
    """Plain values that the attacker wants in the job's record, as `attack_details`."""
    encoding: Encoding | None = None
    """What the features stand for, if they came from a table."""
    _train: Tensor | None = None
    _task: Task | None = None
    _labels: Tensor | None = None
    _oracle: Oracle | None = None
    _design: Design | None = None
    _victim: Victim | None = None
    _scales: bool = True

    @classmethod
    def granted(
        cls,
        threat: ThreatModel,
        dataset: Dataset,
        victim: Victim | None = None,
        *,
        goal: Goal | None = None,
        mode: Mode = "poisoning",
        targets: Tensor | None = None,
        target_budgets: Tensor | None = None,
    ) -> Knowledge:
        """Without a `goal`, any node will do."""
        graph, train = dataset.graph, dataset.split.train
        if not threat.features:
            graph = graph.with_features(SparseMatrix.identity(graph.num_nodes, graph.device))
        goal = goal or Goal(torch.arange(graph.num_nodes, device=graph.device), specific=False)
        labels = dataset.labels if threat.labels == "all" else None
        if threat.labels == "targets":
            labels = torch.full_like(dataset.labels, UNLABELLED).index_copy(0, goal.nodes, dataset.labels[goal.nodes])
        if labels is not None and goal.specific:
            goal = goal.guessing(labels)
        oracle = design = None
        if victim and threat.victim in ("predictions", "scores", "weights"):
            oracle = Oracle(victim, gives_scores=threat.victim != "predictions")
        if victim and threat.victim in ("design", "weights"):
            design = Design(victim.defender, mode, victim.inductive)
        return cls(
            graph,
            goal,
            mode,
            targets,
            target_budgets,
            encoding=dataset.encoding if threat.features else None,
            _train=train if threat.split or threat.labels != "none" else None,
            _task=_known_task(threat, dataset, graph, goal) if threat.labels != "none" else None,
            _labels=labels,
            _oracle=oracle,
            _design=design,
            _victim=victim if threat.victim == "weights" else None,
            _scales=dataset.scaling != "none",
        )

    def scaled(self) -> Knowledge:
        """With features of the size that gradients need. Binary columns stay as they are.

        The victim must still be asked about graphs in the user's units.
        """
        graph = self.graph
        if self._scales:
            graph = graph.with_features(Scaling.fit(graph.x)(graph.x))
        task = self._task and replace(self._task, graph=graph, scaling="none")
        return replace(self, graph=graph, _task=task, _scales=False)

    @property
    def train(self) -> Tensor:
        return _declared(self._train, "the training nodes")

    @property
    def task(self) -> Task:
        """The training nodes with their labels, and validation nodes only if the threat model declares them."""
        return _declared(self._task, "the training labels")

    @property
    def labels(self) -> Tensor:
        """Of all nodes, with -1 where the attacker may not know."""
        return _declared(self._labels, "labels beyond the training set")

    @property
    def oracle(self) -> Oracle:
        return _declared(self._oracle, "the victim's predictions")

    @property
    def victim(self) -> Design:
        return _declared(self._design, "the victim's design")

    @property
    def predictor(self) -> Predictor:
        """The victim, trained on the clean data."""
        return _declared(self._victim, "the victim's weights").predictor()

    def retrained(self, perturbation: Perturbation, runs: int = 1, seed: int = 0) -> Tensor:
        """Log-probabilities [nodes, runs, classes] of the real defender, trained anew on the perturbed data."""
        predictor, graph = self.poisoned(perturbation, runs, seed)
        return predictor.log_probabilities(graph)

    def poisoned(self, perturbation: Perturbation, runs: int = 1, seed: int = 0) -> tuple[Predictor, Graph]:
        """That defender itself, and the perturbed graph."""
        victim = _declared(self._victim, "the means to retrain the victim")
        poisoned, seed = perturbation.applied_to(victim.dataset), derive_seed(victim.seed, RETRAINING_STREAM, seed)
        return victim.defender.fit(victim.task(poisoned), runs=runs, seed=seed), poisoned.graph

    @property
    def queries(self) -> int:
        return self._oracle.queries if self._oracle else 0

    def required_targets(self) -> tuple[Tensor, Tensor]:
        """The targets and the budget of each."""
        return _declared(self.targets, "targets"), _declared(self.target_budgets, "the targets' budgets")


def _known_task(threat: ThreatModel, dataset: Dataset, graph: Graph, goal: Goal) -> Task:
    train, val = dataset.split.train, dataset.split.val if threat.validation else dataset.split.val[:0]
    # Counted from the labels that it knows, so that no other label can matter.
    known = [dataset.labels[train], dataset.labels[val]] + ([] if goal.labels is None else [goal.labels])
    classes = max(2, int(torch.cat(known).max()) + 1)
    return Task(graph, classes, train, known[0], val, known[1], goal.metric.guide, goal.balanced, dataset.scaling)


def _declared(part: T | None, name: str) -> T:
    if part is None:
        raise ContractError(f"the attacker asked for {name}, which it was not given; see its threat model")
    return part
