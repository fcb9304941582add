"""DeepRobust's preparation of a benchmark graph."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components

from graphsiege.data.splits import draw_split
from graphsiege.errors import InputError
from graphsiege.graph.dataset import UNLABELLED, Dataset, Split
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix


def adjacency_pairs(adjacency: Any) -> tuple[torch.Tensor, int]:
    """The nonzero entries [k, 2], and the number of nodes."""
    entries = sp.coo_array(adjacency)
    if entries.shape != (entries.shape[0],) * 2:
        raise InputError(f"the adjacency matrix has shape {entries.shape}; it must be square")
    if not np.isfinite(entries.data).all():
        raise InputError("the adjacency matrix holds NaN or infinity")
    return torch.from_numpy(np.stack(entries.nonzero(), 1).astype(np.int64)), entries.shape[0]


def graph_from_scipy(adjacency: Any, features: Any = None) -> Graph:
    """Any nonzero entry off the diagonal is an edge."""
    return Graph.build(*adjacency_pairs(adjacency), None if features is None else SparseMatrix.from_scipy(features))


def whole_labels(labels: np.ndarray, num_nodes: int) -> np.ndarray:
    """As integers, with every negative one made `UNLABELLED`."""
    if labels.shape != (num_nodes,) or labels.dtype.kind not in "biuf" or (labels % 1 != 0).any():
        raise InputError(f"the labels must be {num_nodes} whole numbers, one for each node")
    return labels.astype(np.int64).clip(min=UNLABELLED)


def prepare(
    adjacency: Any, features: Any, labels: np.ndarray, *, largest_component: bool, split: Split | None = None
) -> Dataset:
    """Symmetrise, drop weights and self-loops, and keep the largest component in its original order."""
    graph = graph_from_scipy(adjacency, features)
    labels, notes = whole_labels(labels, graph.num_nodes), []
    if largest_component:
        matrix = graph.adjacency.to_scipy()
        _, component = connected_components(matrix, directed=False)
        kept = np.flatnonzero(component == np.bincount(component).argmax())
        if len(kept) < graph.num_nodes:
            notes.append(f"Kept the largest connected component: {len(kept):,} of {graph.num_nodes:,} nodes.")
            kept_features = None if features is None else graph.x.to_scipy()[kept]
            graph, labels = graph_from_scipy(matrix[kept][:, kept], kept_features), labels[kept]
    names = np.unique(labels[labels >= 0])
    classes = torch.from_numpy(np.where(labels >= 0, np.searchsorted(names, labels), UNLABELLED))
    class_names = [str(name) for name in names]
    return Dataset(graph, classes, split or draw_split(classes), class_names=class_names, notes=tuple(notes))
