"""Graphs that are already in memory: PyG's objects, DeepRobust's matrices and NetworkX graphs."""

import sys
from dataclasses import replace
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from graphsiege.data.memory import matrices, networkx_graph, pyg_data
from graphsiege.data.memory.contents import Difference
from graphsiege.data.source import SCALING_RULES, Scale, Source
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.graph import Graph

Data = TypeVar("Data")


def as_dataset(
    data: Any, *, directed: bool = False, scale: Scale = True, split_index: int = 0, needs_labels: bool = True
) -> Dataset:
    """Every node is kept, under its number. Without `needs_labels`, data that has none gets placeholders."""
    if isinstance(data, Dataset | Source):
        if directed or scale is not True or split_index:
            raise InputError("this data set is already described; give these settings to its reader")
        return data if isinstance(data, Dataset) else data.load()
    if scale not in SCALING_RULES:
        raise InputError(f"scale={scale!r} should be True, False or 'rows'")
    contents = _kind_of(data).unpack(data)
    if contents.labels is None and not needs_labels:
        contents = replace(contents, labels=np.arange(contents.num_nodes) % 2)
    dataset = contents.reading(directed=directed, split_index=split_index).dataset()
    return replace(dataset, scaling=SCALING_RULES[scale])


def as_graph(data: Any, *, directed: bool = False) -> Graph:
    """Needs neither labels nor edges between the nodes."""
    if isinstance(data, Graph):
        return data
    if isinstance(data, Dataset | Source):
        return as_dataset(data).graph
    return _kind_of(data).unpack(data).graph(directed=directed)


def has_labels(data: Any) -> bool:
    return isinstance(data, Dataset | Source) or _kind_of(data).unpack(data).labels is not None


def with_changes(data: Data, changed: Dataset) -> Data:
    """A copy of `data`, of the same kind, that holds the edges, features, labels and new nodes of `changed`.

    Edges that stay keep their direction, order and attributes. New ones follow them, with the median attributes.
    """
    result: Any = changed
    if not isinstance(data, Dataset | Source):
        kind = _kind_of(data)
        result = kind.repack(data, Difference(kind.unpack(data), changed))
    return result


def _kind_of(data: Any) -> ModuleType:
    """The module that can `unpack` and `repack` it."""
    if isinstance(data, tuple | list):
        return matrices
    # Whoever has such a graph has imported its library, which takes too long to import for a type check.
    if "networkx" in sys.modules and isinstance(data, sys.modules["networkx"].Graph):
        return networkx_graph
    if hasattr(data, "edge_index") or hasattr(data, "node_stores") or hasattr(data, "num_node_features"):
        return pyg_data
    raise InputError(
        f"a {type(data).__name__} is not a graph with labels. Give a PyG Data or data set, a NetworkX graph, "
        "or a tuple (adj, features, labels)"
    )
