"""GNAT that also removes edges."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import torch
from pydantic import InstanceOf, PositiveInt
from torch import Tensor
from torch.nn.functional import one_hot

from graphsiege.defenses.communities import Communities
from graphsiege.defenses.gnat import Gnat
from graphsiege.defenses.known_nodes import KnownNodes
from graphsiege.defenses.trusted_diffusion import Descriptions, Trust, diffused_beliefs
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.networks.gcn import Views
from graphsiege.settings import Share
from graphsiege.training.fit import TrainedRuns
from graphsiege.training.predictor import Predictor

# A teacher's weight grows by the factor e with this many more validation nodes right.
NODES_PER_FACTOR = 2


class GnatPlus(Gnat):
    """Teachers guess every node's class. GNAT learns those guesses, without the edges that they speak against.

    The runs that train together share their teachers, so their spread leaves out the teachers' own.
    """

    learns_from_validation: ClassVar[bool] = True
    independent_runs: ClassVar[bool] = False

    own_query_cost: ClassVar[float] = 25.0

    restarts: tuple[Share, ...] = (0.1, 0.3, 0.7)
    """One diffusing teacher for each: the weight of a node's own features against its neighbours."""
    rounds: PositiveInt = 6
    min_agreement: Share = 0.2
    """An edge goes if its ends share a class with less than this probability."""

    def specialised(self, task: Task, seed: int) -> tuple[Student, Task]:
        graph = self.cleaned(task.graph)
        teachers = Teachers.trained(self, replace(task, graph=graph), seed)
        nodes = torch.arange(task.graph.num_nodes, device=task.graph.device)
        taught = replace(task, train=nodes, train_labels=teachers.beliefs(graph).argmax(1))
        return Student(**dict(self), teachers=teachers), taught

    def put_together(self, learnt: dict[str, Any]) -> Student:
        teachers = Teachers(self, KnownNodes.from_dict(learnt["known"]), learnt["gnat"], learnt["uses_communities"])
        teachers.weights = learnt["weights"]
        return Student(**dict(self), teachers=teachers)

    def plain(self) -> Gnat:
        return Gnat(**{name: getattr(self, name) for name in Gnat.model_fields if name != "cleaner"})

    def distrusted_edges(self, predictor: Predictor, graph: Graph) -> Tensor:
        assert isinstance(predictor, TrainedRuns)
        group = predictor.groups[0]
        assert isinstance(group.recipe, Student)
        graph = group.task.graph if graph is predictor.task.graph else group.readable(graph)
        return graph.edges[group.recipe.distrusts(graph)]


def teacher_weights(opinions: Tensor, nodes: Tensor, labels: Tensor) -> Tensor:
    """Of opinions [teachers, nodes, classes], by how many of `nodes` each gets right."""
    hits = (opinions[:, nodes].argmax(2) == labels).sum(1)
    return (hits.to(opinions) / NODES_PER_FACTOR).softmax(0)


@dataclass(eq=False)
class Teachers:
    """A plain GNAT, the diffusions, and without features the communities. The validation nodes weigh them."""

    settings: GnatPlus
    known: KnownNodes
    gnat: Predictor
    uses_communities: bool
    weights: Tensor = field(init=False)
    _at_training: tuple[Graph, Tensor] | None = None

    @classmethod
    def trained(cls, settings: GnatPlus, task: Task, seed: int) -> Teachers:
        uses_communities = task.graph.has_identity_features and len(task.val) > 0
        teachers = cls(settings, KnownNodes.of(task), settings.plain().fit(task, seed=seed), uses_communities)
        opinions = teachers._opinions(task)
        teachers.weights = teacher_weights(opinions, task.val, task.val_labels)
        teachers._at_training = task.graph, teachers._combined(opinions, task)
        return teachers

    def _opinions(self, task: Task) -> Tensor:
        graph, settings = task.graph, self.settings
        descriptions = Descriptions.of(graph, task.num_classes)
        trust, opinions = Trust(graph, descriptions), [self.gnat.mean_probabilities(graph)]
        opinions += [diffused_beliefs(task, descriptions, trust.step, r, settings.rounds) for r in settings.restarts]
        if self.uses_communities:
            opinions.append(Communities(task, graph).beliefs())
        return torch.stack(opinions)

    def _combined(self, opinions: Tensor, task: Task) -> Tensor:
        labels = one_hot(task.train_labels, task.num_classes).to(opinions)
        return torch.tensordot(self.weights, opinions, 1).index_copy_(0, task.train, labels)

    def beliefs(self, graph: Graph) -> Tensor:
        """[nodes, classes]. On another graph they judge afresh, from the labelled nodes and none of the old edges."""
        if self._at_training and graph is self._at_training[0]:
            return self._at_training[1]
        task = self.known.task_on(graph)
        return self._combined(self._opinions(task), task)[: graph.num_nodes]


class Student(GnatPlus):
    """The GNAT that the teachers have taught."""

    teachers: InstanceOf[Teachers]

    def specialised(self, task: Task, seed: int) -> tuple[Student, Task]:
        return self, task

    def taken_apart(self) -> tuple[GnatPlus, dict[str, Any]]:
        learnt = {name: getattr(self.teachers, name) for name in ("gnat", "uses_communities", "weights")}
        return self.teachers.settings, learnt | {"known": self.teachers.known.to_dict()}

    def distrusts(self, graph: Graph) -> Tensor:
        """A mask of the edges."""
        return self.teachers.beliefs(graph)[graph.edges].prod(1).sum(1) < self.min_agreement

    def inputs(self, graph: Graph) -> Views:
        return super().inputs(graph.with_edges(graph.edges[~self.distrusts(graph)]))
