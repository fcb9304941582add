"""The data check: an account of what was found in a user's own graph, and of what was changed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from graphsiege.data.reading import Reading
from graphsiege.errors import InputError
from graphsiege.graph.edge_list import EdgeList
from graphsiege.graph.graph import Graph
from graphsiege.graph.valid_rows import one_hot_groups
from graphsiege.numerics.sparse import SparseMatrix

TINY_CLASS = 10


def homophily(graph: Graph, labels: Tensor) -> float | None:
    """The share of the edges between labelled nodes whose ends have the same label (the paper's Fig. 1)."""
    ends = labels[graph.edges]
    ends = ends[(ends >= 0).all(1)]
    return (ends[:, 0] == ends[:, 1]).double().mean().item() if len(ends) else None


def graph_from_file(
    edges: EdgeList, num_nodes: int, x: SparseMatrix | None, *, directed: bool, keep_weights: bool = False
) -> Graph:
    """The graph, with the edges as listed if a user's model would notice the difference.

    A file may list an undirected edge once. Only if it lists both directions is it what a model was given.
    """
    graph = Graph.build(edges.index.T, num_nodes, x, directed=directed)
    if directed:
        return replace(graph, given=edges)
    if edges.num_links == 2 * graph.num_edges:
        has_extras = edges.weights is not None or edges.index.shape[1] > edges.num_links
        return replace(graph, given=edges) if has_extras else graph
    return replace(graph, given=edges.both_ways()) if keep_weights and edges.weights is not None else graph


def with_groups_fixed(reading: Reading) -> Reading:
    """No attacker may flip a single feature of a one-hot group."""
    fixed = {column for group in one_hot_groups(reading.graph) for column in group}
    fixed.update(reading.details.get("fixed_features", ()))
    return replace(reading, details=reading.details | {"fixed_features": tuple(sorted(fixed))})


def checked(reading: Reading, edges: EdgeList, notes: Sequence[str] = ()) -> Reading:
    """With the account, and with its groups fixed. `notes` are the reader's own."""
    graph = reading.graph
    if not graph.num_edges:
        raise InputError("no edge joins two different nodes")
    reading = with_groups_fixed(reading)
    account = [*_about_edges(edges, graph), *notes]
    if (fixed := reading.details["fixed_features"]) and not graph.has_identity_features:
        account.append(f"No attacker flips the {len(fixed):,} features of one-hot groups and marks for missing values.")
    return replace(reading, notes=(*account, *_about_labels(reading)))


def _about_edges(edges: EdgeList, graph: Graph) -> list[str]:
    rows, distinct = edges.index.shape[1], edges.num_links
    loops = int((edges.index[0] == edges.index[1]).sum())
    extras = f"{rows - loops - distinct:,} duplicates and {loops:,} self-loops"
    kind = "directed" if graph.directed else "undirected"
    notes = [f"Read {graph.num_nodes:,} nodes, and {graph.num_edges:,} {kind} edges from {rows:,} rows."]
    if graph.given is None:
        notes.append(f"Dropped {extras}.")
    else:
        weights = "" if graph.given.weights is None else ", with their weights"
        notes.append(f"Found {extras}. A trained model of yours gets the edges as listed{weights}.")
    if not graph.directed:
        both_ways = distinct - graph.num_edges
        listed = f"{both_ways:,} edges were listed both ways and {graph.num_edges - both_ways:,} one way"
        notes.append(f"Direction is ignored: {listed}.")
    count, component = connected_components(graph.adjacency.to_scipy(), directed=False)
    sizes = np.bincount(component)
    notes.append(
        f"Connected components: {count:,}, the largest with {sizes.max():,} nodes. "
        f"Isolated nodes: {np.count_nonzero(sizes == 1):,}. All are kept."
    )
    return notes


def _about_labels(reading: Reading) -> list[str]:
    labels = reading.labels
    sizes = torch.bincount(labels[labels >= 0]).tolist()
    notes = [f"{len(sizes)} classes on {sum(sizes):,} labelled nodes; {len(labels) - sum(sizes):,} are unlabelled."]
    names = reading.details.get("class_names")
    if names and len(names) <= 20:
        notes.append(f"The classes, in the order of a model's outputs: {', '.join(names)}.")
    classes = zip(names or range(len(sizes)), sizes, strict=True)
    if tiny := [f"'{name}' ({size})" for name, size in classes if size < TINY_CLASS]:
        more = ", ..." if len(tiny) > 10 else ""
        notes.append(f"Tiny classes, too small to measure: {', '.join(tiny[:10])}{more}.")
    if (share := homophily(reading.graph, labels)) is not None:
        warning = " That is low, and PEEGA and GNAT assume that neighbours are alike." if share < 0.5 else ""
        notes.append(f"Homophily: {share:.0%} of the edges between labelled nodes join one class.{warning}")
    return notes
