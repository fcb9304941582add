"""Making a data set of a user's own graph, with an account of what was found and changed."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from graphsiege.data.names import class_names
from graphsiege.data.splits import FIXED_SEED, draw_split
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset, Split
from graphsiege.graph.graph import Graph
from graphsiege.numerics.randomness import generator, sample_indices
from graphsiege.numerics.sparse import SparseMatrix

TINY_CLASS = 10
HELD_OUT_SHARE = 0.2


def homophily(graph: Graph, labels: Tensor) -> float | None:
    """The share of the edges between labelled nodes whose ends have the same label (the paper's Fig. 1)."""
    ends = labels[graph.edges]
    ends = ends[(ends >= 0).all(1)]
    return (ends[:, 0] == ends[:, 1]).double().mean().item() if len(ends) else None


def one_hot_columns(graph: Graph) -> tuple[int, ...]:
    """The members of every run of adjacent binary columns in which each node has exactly one 1."""
    size, by_column = graph.num_nodes, graph.x.T
    starts, rows = by_column.pattern.crow.numpy(), by_column.col.numpy()
    ends = np.searchsorted(starts, starts + size).clip(max=graph.num_features)
    found: set[int] = set()
    for first in np.flatnonzero(starts[ends] == starts + size):
        group = range(first, ends[first])
        if graph.binary_columns[group].all() and np.bincount(rows[starts[first] : starts[first] + size]).max() == 1:
            found.update(group)
    return tuple(sorted(found))


def checked_dataset(
    pairs: Tensor, x: SparseMatrix | None, labels: Tensor, parts: list[Tensor] | None, notes: list[str], **names: Any
) -> Dataset:
    """Keeps every node. `parts` are the training, validation and test nodes, if the data has them."""
    graph = Graph.build(pairs, len(labels), x)
    if not graph.num_edges:
        raise InputError("no edge joins two different nodes")
    split, about_split = _own_split(parts, labels) if parts else (draw_split(labels), ["Drew a 10/10/80 split."])
    dataset = Dataset(graph, labels, split, fixed_features=one_hot_columns(graph), **names)
    if x is not None and dataset.fixed_features:
        notes = [*notes, f"{len(dataset.fixed_features):,} features form one-hot groups, which no attacker may change."]
    sizes = f"{len(split.train):,} training, {len(split.val):,} validation and {len(split.test):,} test nodes."
    account = [*_about_edges(pairs, graph), *notes, *_about_labels(dataset), " ".join([*about_split, sizes])]
    return replace(dataset, notes=tuple(account))


def _own_split(parts: list[Tensor], labels: Tensor) -> tuple[Split, list[str]]:
    train, val, test = labelled = [part[labels[part] >= 0] for part in parts]
    notes = ["Used the data's own split."]
    if dropped := sum(map(len, parts)) - sum(map(len, labelled)):
        notes.append(f"{dropped:,} of its nodes have no label, and are in the graph but in no part.")
    if not len(val) and len(train) > 1:
        shuffled = train[sample_indices(len(train), len(train), generator(FIXED_SEED))]
        val, train = shuffled.tensor_split([max(1, int(HELD_OUT_SHARE * len(train)))])
        notes.append("It has no validation nodes, so a fifth of the training nodes serve for that.")
    return Split.of(train, val, test), notes


def _about_edges(pairs: Tensor, graph: Graph) -> list[str]:
    links = pairs[pairs[:, 0] != pairs[:, 1]]
    directed = len(torch.unique(links[:, 0] * graph.num_nodes + links[:, 1]))
    both_ways = directed - graph.num_edges
    count, component = connected_components(graph.adjacency.to_scipy(), directed=False)
    return [
        f"Read {graph.num_nodes:,} nodes, and {graph.num_edges:,} undirected edges from {len(pairs):,} rows.",
        f"Dropped {len(links) - directed:,} duplicates and {len(pairs) - len(links):,} self-loops.",
        f"Direction is ignored: {both_ways:,} edges were listed both ways and {graph.num_edges - both_ways:,} one way.",
        f"Connected components: {count:,}, the largest with {np.bincount(component).max():,} nodes. "
        f"Isolated nodes: {int((graph.degree == 0).sum()):,}. All are kept.",
    ]


def _about_labels(dataset: Dataset) -> list[str]:
    labels = dataset.labels
    sizes = torch.bincount(labels[labels >= 0]).tolist()
    notes = [f"{len(sizes)} classes on {sum(sizes):,} labelled nodes; {len(labels) - sum(sizes):,} are unlabelled."]
    names = class_names(dataset)
    if tiny := [f"'{name}' ({size})" for name, size in zip(names, sizes, strict=True) if size < TINY_CLASS]:
        notes.append(f"Tiny classes, too small to measure: {', '.join(tiny[:10])}{', ...' * (len(tiny) > 10)}.")
    if (share := homophily(dataset.graph, labels)) is not None:
        warning = " That is low, and PEEGA and GNAT assume that neighbours are alike." * (share < 0.5)
        notes.append(f"Homophily: {share:.0%} of the edges between labelled nodes join one class.{warning}")
    return notes
