"""PyG's `Data`, and a PyG data set of one graph."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphsiege.data.arrays import adjacency_edges, listed_edges
from graphsiege.data.given_splits import part_names
from graphsiege.data.memory.contents import Contents, Difference
from graphsiege.errors import InputError
from graphsiege.graph.edge_list import EdgeList


def _is_collection(data: Any) -> bool:
    return isinstance(data, list | torch.utils.data.Dataset)


def _only_graph(data: Any) -> Any:
    if _is_collection(data):
        if len(data) != 1:
            raise InputError(f"{type(data).__name__} holds {len(data)} graphs; node classification needs one")
        data = data[0]
    if hasattr(data, "to_homogeneous"):
        raise InputError("the graph has several types of nodes or edges; pass `data.to_homogeneous()`")
    return data


def _matrix_name(data: Any) -> str | None:
    """Where the edges are, if not in `edge_index`."""
    if getattr(data, "edge_index", None) is not None:
        return None
    for name in ("adj_t", "adj"):
        if getattr(data, name, None) is not None:
            return name
    raise InputError("node classification needs a graph with `edge_index` or `adj_t`")


def unpack(given: Any) -> Contents:
    data = _only_graph(given)
    x, y = getattr(data, "x", None), getattr(data, "y", None)
    if name := _matrix_name(data):
        edges, num_nodes = adjacency_edges(data[name])
        edges = EdgeList(edges.index.flip(0), edges.weights) if name == "adj_t" else edges
    else:
        edges = listed_edges(data.edge_index, "edge_index", getattr(data, "edge_weight", None))
        # Without features PyG guesses from the edges, and so misses isolated nodes at the end.
        num_nodes = len(y) if x is None and y is not None and "num_nodes" not in data else data.num_nodes
    arrays = data.to_dict() if hasattr(data, "to_dict") else vars(data)
    arrays = {name: array for name, array in arrays.items() if array is not None}
    if not part_names(arrays):
        # The Open Graph Benchmark keeps the split beside the graph.
        arrays = given.get_idx_split() if hasattr(given, "get_idx_split") else arrays.get("split_idx", {})
    return Contents(edges, num_nodes, x, y, arrays)


def repack(given: Any, changes: Difference) -> Any:
    data = _only_graph(given)
    changed = copy.copy(data)
    parts = part_names(data.keys())
    for name in set(data.keys()) - {"x", "y", "edge_index", "adj_t", "adj"}:
        if name in parts:
            changed[name] = changes.padded_if_mask(data[name]) if changes.new_nodes else data[name]
        elif "edge_index" in data and data.is_edge_attr(name):
            changed[name] = _for_changed_edges(data[name], changes)
        elif changes.new_nodes and data.is_node_attr(name):
            changed[name] = changes.padded(data[name])
    device = torch.device("cpu")
    if "edge_index" in data:
        device = data.edge_index.device
        changed.edge_index = changes.edges.index.to(device, data.edge_index.dtype)
    for name in {"adj_t", "adj"} & set(data.keys()):
        if name == _matrix_name(data):
            changed[name] = changes.adjacency(data[name], transposed=name == "adj_t")
        else:
            # A second copy of the clean edges would hide the attack from a model that reads it.
            del changed[name]
    x = changes.features()
    changed.x, changed.y = x.to(device) if data.x is None and x is not None else x, changes.labels()
    if "num_nodes" in data or x is None:
        changed.num_nodes = changes.num_nodes
    return _in_collection(given, changed) if _is_collection(given) else changed


def _for_changed_edges(values: Any, changes: Difference) -> Any:
    count = changes.added.shape[1]
    if not isinstance(values, Tensor):
        kept = [value for value, stays in zip(values, changes.kept.tolist(), strict=True) if stays]
        extended = kept + kept[:1] * count
        return extended if isinstance(values, list) else np.array(extended)
    ordered = values.sort(0).values
    median = ordered[(len(values) - 1) // 2]
    return torch.cat([values[changes.kept.to(values.device)], median.expand(count, *median.shape)])


def _in_collection(dataset: Any, data: Any) -> Any:
    """A data set that keeps its graphs on disk cannot hold another, so its graph alone is returned."""
    if not hasattr(dataset, "collate"):
        return data
    changed = copy.copy(dataset)
    # `data` has been through the transform already.
    changed.transform = None
    changed.data, changed.slices = dataset.collate([data])
    changed._indices = None
    return changed
