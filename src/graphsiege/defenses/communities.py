"""Classes from the graph's communities alone, for graphs without features."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphsiege.graph.dataset import Task
from graphsiege.graph.graph import Graph
from graphsiege.graph.normalize import inverse_sqrt
from graphsiege.graph.reduction import k_means, leading_eigenpairs

SHARPNESS = 5.0


@dataclass(frozen=True, eq=False)
class Communities:
    """As many spectral clusters as classes, each named after the class of most validation nodes in it.

    Training nodes cannot name them: a poisoning attack moves just those into other communities.
    """

    task: Task

    def mean_probabilities(self, graph: Graph | None = None) -> Tensor:
        graph, task = graph or self.task.graph, self.task
        count = min(task.num_classes, graph.num_nodes - 1)
        # Adding the mean degree keeps the eigenvectors off small dangling parts of the graph.
        scale = inverse_sqrt(graph.degree + graph.degree.float().mean())
        points = normalize(leading_eigenpairs(graph.adjacency.scaled(scale, scale), count, "LA")[1])
        members = k_means(points, count)
        votes = members[task.val].T @ one_hot(task.val_labels, task.num_classes).to(members)
        closeness = torch.softmax(SHARPNESS * points @ normalize(members.T @ points).T, 1)
        return closeness @ one_hot(votes.argmax(1), task.num_classes).to(members)
