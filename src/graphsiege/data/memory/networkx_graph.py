"""A NetworkX graph. Nodes are numbered in the graph's own order, as PyG's `from_networkx` numbers them."""

from numbers import Real
from typing import Any

import numpy as np
import torch

from graphsiege.data.arrays import to_numpy
from graphsiege.data.given_splits import PART_WORDS, Parts, part_names
from graphsiege.data.memory.contents import Contents, Difference
from graphsiege.errors import InputError
from graphsiege.graph.edge_list import EdgeList

LABEL_NAMES = ("y", "label")
FEATURE_NAMES = ("x", "features", "feature", "feat")


def _attributes(graph: Any) -> dict[str, list[Any]]:
    """Each attribute's value at every node, or None."""
    names = dict.fromkeys(name for _, values in graph.nodes(data=True) for name in values)
    return {name: [value for _, value in graph.nodes(data=name)] for name in names}


def _label_name(attributes: dict[str, list[Any]]) -> str | None:
    if name := next((name for name in LABEL_NAMES if name in attributes), None):
        return name
    # A graph such as the karate club, whose nodes have one attribute, in words.
    names = [name for name in attributes if name != "split"]
    return names[0] if len(names) == 1 and any(isinstance(value, str) for value in attributes[names[0]]) else None


def _feature_names(attributes: dict[str, list[Any]]) -> list[str]:
    """One vector, or else every other attribute that is a number."""
    if vectors := [name for name in FEATURE_NAMES if name in attributes]:
        return vectors[:1]
    taken = {_label_name(attributes), *part_names(attributes)}
    numeric = (name for name, values in attributes.items() if any(isinstance(v, Real | np.bool_) for v in values))
    return [name for name in numeric if name not in taken]


def _block(name: str, values: list[Any]) -> np.ndarray:
    try:
        return np.stack([to_numpy(value).astype(np.float64, casting="same_kind").ravel() for value in values])
    except (TypeError, ValueError):
        raise InputError(f"the attribute '{name}' must hold equally many numbers at every node") from None


def _edges(graph: Any) -> EdgeList:
    number = {node: place for place, node in enumerate(graph)}
    # An undirected edge is listed from both of its ends.
    listed = graph if graph.is_directed() else graph.to_directed(as_view=True)
    rows = list(listed.edges(data="weight", default=1))
    index = np.array([[number[source], number[target]] for source, target, _ in rows], dtype=np.int64).reshape(-1, 2)
    weights = torch.from_numpy(_block("weight", [[weight for *_, weight in rows]])[0]).float()
    return EdgeList(torch.from_numpy(index.T.copy()), None if (weights == 1).all() else weights)


def unpack(graph: Any) -> Contents:
    attributes = _attributes(graph)
    blocks = [_block(name, attributes[name]) for name in _feature_names(attributes)]
    labels = None
    if name := _label_name(attributes):
        labels = np.array([v if v is None else to_numpy(v).squeeze().tolist() for v in attributes[name]], dtype=object)
    masks = {name: np.array([bool(value) for value in attributes[name]]) for name in part_names(attributes)}
    if "split" in attributes:
        parts = np.array([PART_WORDS.get(str(value).casefold(), -1) for value in attributes["split"]])
        masks |= {f"{name}_mask": parts == part for part, name in enumerate(Parts._fields) if part in parts}
    features = np.hstack(blocks) if blocks else None
    return Contents(_edges(graph), len(graph), features, labels, masks, [str(node) for node in graph])


def repack(graph: Any, changes: Difference) -> Any:
    changed, attributes, contents = graph.copy(), _attributes(graph), changes.contents
    nodes = [*graph, *_unused_names(graph, changes.new_nodes)]
    changed.add_nodes_from(nodes[len(graph) :], **dict.fromkeys(part_names(attributes), False))
    changed.remove_edges_from((nodes[a], nodes[b]) for a, b in contents.edges.index.T[~changes.kept].tolist())
    weight = {} if contents.edges.typical_weight is None else {"weight": contents.edges.typical_weight.item()}
    for a, b in changes.added.T.tolist():
        if not changed.has_edge(nodes[a], nodes[b]):
            changed.add_edge(nodes[a], nodes[b], **weight)
    if (name := _label_name(attributes)) and (labels := changes.labels()) is not contents.labels:
        for node, label in zip(nodes, labels.tolist(), strict=True):
            changed.nodes[node][name] = label
    if (features := changes.features()) is not contents.features:
        names, table = _feature_names(attributes) or ["x"], to_numpy(features)
        for node, row in zip(nodes, table.tolist(), strict=True):
            is_vector = names[0] in FEATURE_NAMES and len(row) > 1
            changed.nodes[node].update({names[0]: row} if is_vector else dict(zip(names, row, strict=True)))
    return changed


def _unused_names(graph: Any, count: int) -> list[Any]:
    if all(isinstance(node, int) for node in graph):
        return list(range(max(graph) + 1, max(graph) + 1 + count))
    names = (f"new-{number}" for number in range(len(graph) + count))
    return [name for name in names if name not in graph][:count]
