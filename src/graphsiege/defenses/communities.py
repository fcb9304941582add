"""Classes from the graph's communities alone, for graphs without features."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.graph.reduction import k_means, spectral_embedding

SHARPNESS = 5.0


class Communities:
    """As many spectral clusters as classes, each named after the class of most validation nodes in it.

    Training nodes cannot name them: a poisoning attack moves just those into other communities.
    """

    def __init__(self, task: Task, graph: Graph) -> None:
        self.points = spectral_embedding(graph, task.num_classes)
        members = k_means(self.points, self.points.shape[1])
        votes = members[task.val].T @ one_hot(task.val_labels, task.num_classes).to(members)
        self.centres = normalize(members.T @ self.points)
        self.names = one_hot(votes.argmax(1), task.num_classes).to(members)

    def beliefs(self, points: Tensor | None = None) -> Tensor:
        """[nodes, classes], with the nodes where they are or at other `points`."""
        points = self.points if points is None else points
        return torch.softmax(SHARPNESS * points @ self.centres.T, 1) @ self.names
