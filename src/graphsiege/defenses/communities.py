"""Classes from the graph's communities alone, for graphs without features."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphsiege.defenses.votes import Neighbours
from graphsiege.graph.dataset import Task
from graphsiege.graph.reduction import leading_eigenpairs
from graphsiege.numerics.normalize import inverse_sqrt
from graphsiege.numerics.sparse import SparseMatrix

SHARPNESS = 5.0
CLUSTERING_STEPS = 8


def community_logits(task: Task, adjacency: SparseMatrix, neighbours: Neighbours) -> Tensor:
    """[nodes, classes], by spectral clustering with one cluster for each class. `neighbours` acts as `adjacency` does.

    A cluster starts among the neighbours of its class's labelled nodes. Hubs count most there, and they are the
    dearest to move into another community.
    """
    points = _points(adjacency, neighbours, task.num_classes)
    labelled, labels = torch.cat([task.train, task.val]), torch.cat([task.train_labels, task.val_labels])
    centres = one_hot(labels, task.num_classes).to(points).T @ (neighbours @ points).index_select(0, labelled)
    for _ in range(CLUSTERING_STEPS):
        logits = SHARPNESS * points @ normalize(centres).T
        centres = logits.softmax(1).T @ points
    return logits


def _points(adjacency: SparseMatrix, neighbours: Neighbours, count: int) -> Tensor:
    """Rows of the leading eigenvectors, of length about 1."""
    with torch.no_grad():
        degree = adjacency.row_sums()
        # Adding the mean degree keeps the eigenvectors off small dangling parts of the graph.
        scale = inverse_sqrt(degree + degree.mean())
        vectors = leading_eigenpairs(adjacency.scaled(scale, scale), min(count, len(degree) - 1), "LA")[1]
    # One more product changes only an eigenvector's length, and lets gradients reach the edges.
    sums = neighbours @ (scale[:, None] * vectors)
    squares = sums.square().sum(1, keepdim=True)
    return sums * (squares + 1e-4 * squares.mean() + 1e-20).rsqrt()
