"""A graph as DeepRobust holds it in memory."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphsiege.data.check import checked_dataset
from graphsiege.data.preparation import adjacency_pairs, whole_labels
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.numerics.sparse import SparseMatrix


def from_matrices(data: tuple[Any, ...]) -> Dataset:
    """Nodes keep their numbers. A negative label means that there is none."""
    if len(data) not in (3, 6):
        raise InputError("give (adj, features, labels), or those and (idx_train, idx_val, idx_test)")
    adjacency, features, labels, *parts = data
    pairs, size = adjacency_pairs(adjacency)
    x = None if features is None else SparseMatrix.from_scipy(features)
    classes = torch.from_numpy(whole_labels(torch.as_tensor(labels).cpu().numpy(), size))
    return checked_dataset(pairs, x, classes, [_nodes(part, size) for part in parts], [])


def _nodes(part: Any, size: int) -> Tensor:
    """From indices or a mask."""
    given = torch.as_tensor(part).cpu().numpy()
    nodes = np.flatnonzero(given) if given.dtype == bool and given.shape == (size,) else given
    if nodes.ndim != 1 or nodes.dtype == bool or not np.isin(nodes, np.arange(size)).all():
        raise InputError(f"each part of the split must be a list of nodes below {size}, or a mask of that length")
    return torch.from_numpy(nodes.astype(np.int64))
