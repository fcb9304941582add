"""GNAT that also removes edges."""

from dataclasses import replace

import torch
from pydantic import InstanceOf, NonNegativeInt, PositiveInt
from torch import Tensor

from graphsiege.defenses.communities import Communities
from graphsiege.defenses.gnat import Gnat
from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.graph.reduction import tf_idf
from graphsiege.graph.similarity import pair_products
from graphsiege.graph.sparse import SparseMatrix
from graphsiege.networks.gcn import Views
from graphsiege.settings import Share
from graphsiege.training.fit import Model, fit


class GnatPlus(Gnat):
    """A small GNAT teaches the next: edges whose ends it finds unlike go, and its surest predictions become labels.

    Without features, the graph's communities are the first teacher if they do better on the validation nodes.
    The runs that train together share their teachers, so their spread leaves out the teachers' own.
    """

    stages: NonNegativeInt = 2
    teacher_runs: PositiveInt = 2
    dissimilar_share: Share = 0.8
    """An edge between two predicted classes goes if it is in this least alike share of all edges, by features."""
    labelled_share: Share = 0.5
    """The surest share of each predicted class is trained on."""

    def specialised(self, task: Task, seed: int) -> tuple["Stage", Task]:
        stage, taught = Stage(**dict(self)), task
        for number in range(self.stages):
            teachers: list[Model | Communities] = [fit(stage, taught, runs=self.teacher_runs, seed=seed + number)]
            if task.graph.has_identity_features and not number:
                teachers.append(Communities(task))
            options = [(teacher, teacher.mean_probabilities()) for teacher in teachers]
            teacher, beliefs = max(
                options, key=lambda pair: int((pair[1][task.val].argmax(1) == task.val_labels).sum())
            )
            stage, taught = stage.replace(teacher=teacher), self._self_labelled(task, beliefs)
        return stage, taught

    def _self_labelled(self, task: Task, beliefs: Tensor) -> Task:
        sureness, classes = beliefs.max(1)
        # Validation nodes stay out, or they could no longer choose the epoch.
        free = torch.ones_like(classes, dtype=torch.bool).index_fill_(0, torch.cat([task.train, task.val]), False)
        chosen = []
        for label in range(task.num_classes):
            members = (free & (classes == label)).nonzero()[:, 0]
            chosen.append(members[sureness[members].topk(int(self.labelled_share * len(members))).indices])
        nodes = torch.cat(chosen)
        return replace(
            task, train=torch.cat([task.train, nodes]), train_labels=torch.cat([task.train_labels, classes[nodes]])
        )

    def distrusted_edges(self, model: Model, graph: Graph) -> Tensor:
        stage = model.groups[0].recipe
        assert isinstance(stage, Stage)
        return graph.edges[stage.distrusts(graph)]


class Stage(GnatPlus):
    """One GNAT in the chain, on the graph that its teacher has pruned."""

    teacher: InstanceOf[Model] | InstanceOf[Communities] | None = None

    def specialised(self, task: Task, seed: int) -> tuple["Stage", Task]:
        return self, task

    def neighbour_space(self, x: SparseMatrix) -> SparseMatrix:
        return tf_idf(x)

    def teachers_classes(self, graph: Graph) -> Tensor:
        assert self.teacher
        return self.teacher.mean_probabilities(graph).argmax(1)

    def similarity_ceiling(self, similarities: Tensor) -> Tensor:
        return similarities.kthvalue(max(1, round(self.dissimilar_share * len(similarities)))).values

    def distrusts(self, graph: Graph) -> Tensor:
        """A mask of the edges."""
        if self.teacher is None or not graph.num_edges:
            return torch.zeros_like(graph.edges[:, 0], dtype=torch.bool)
        first, second = self.teachers_classes(graph)[graph.edges].T
        similarities = pair_products(tf_idf(graph.x), graph.edges)
        return (first != second) & (similarities <= self.similarity_ceiling(similarities))

    def pruned(self, graph: Graph) -> Graph:
        return graph.with_edges(graph.edges[~self.distrusts(graph)])

    def inputs(self, graph: Graph) -> Views:
        return super().inputs(self.pruned(graph))
