"""DeepRobust's preparation of a benchmark graph."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components

from graphsiege.data.arrays import adjacency_edges, class_labels
from graphsiege.data.given_splits import Parts
from graphsiege.data.reading import Reading
from graphsiege.graph.dataset import UNLABELLED
from graphsiege.graph.edge_list import EdgeList
from graphsiege.graph.graph import Graph


def adjacency_pairs(adjacency: Any) -> tuple[torch.Tensor, int]:
    """The nonzero entries [k, 2], and the number of nodes."""
    edges, num_nodes = adjacency_edges(adjacency)
    return edges.index.T, num_nodes


def largest_component_of(edges: EdgeList, num_nodes: int) -> np.ndarray:
    """Its nodes, ascending."""
    ends = tuple(edges.index.numpy())
    adjacency = sp.csr_array((np.ones(len(ends[0])), ends), shape=(num_nodes, num_nodes))
    _, component = connected_components(adjacency, directed=False)
    return np.flatnonzero(component == np.bincount(component).argmax())


def prepare(graph: Graph, labels: Any, parts: Parts | None = None) -> Reading:
    """Numbers the classes that occur from 0."""
    numbers, words = class_labels(labels, graph.num_nodes)
    present = numbers[numbers != UNLABELLED].unique()
    classes = torch.where(numbers != UNLABELLED, torch.searchsorted(present, numbers), UNLABELLED)
    names = [words[number] if words else str(number) for number in present.tolist()]
    return Reading(graph, classes, parts, details={"class_names": names})
