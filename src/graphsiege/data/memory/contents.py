"""What all kinds of graph objects have in common: what they hold, and what an attack changed in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from graphsiege.data.arrays import class_labels, feature_matrix, to_coo, to_numpy
from graphsiege.data.check import checked
from graphsiege.data.given_splits import find_parts
from graphsiege.data.reading import Reading
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.edge_list import EdgeList
from graphsiege.graph.graph import Graph


@dataclass(frozen=True)
class Contents:
    """Features, labels and the arrays of the split are still in the user's types."""

    edges: EdgeList
    num_nodes: int
    features: Any = None
    labels: Any = None
    arrays: Mapping[str, Any] = field(default_factory=dict)
    """Named arrays, among which the split is looked for."""
    node_ids: list[str] | None = None

    def graph(self, *, directed: bool = False) -> Graph:
        x = feature_matrix(self.features)
        return Graph.build(self.edges.index.T, self.num_nodes, x, directed=directed, given=self.edges)

    def reading(self, *, directed: bool = False, split_index: int = 0) -> Reading:
        """Nodes and numbered classes keep their numbers."""
        if self.labels is None:
            raise InputError("node classification needs one label per node, in `y`, and the data has none")
        labels, words = class_labels(self.labels, self.num_nodes)
        parts = find_parts(self.arrays, self.num_nodes, split_index)
        details = {"class_names": words, "node_ids": self.node_ids}
        return checked(Reading(self.graph(directed=directed), labels, parts, details=details), self.edges)


class Difference:
    """The difference between an object's contents and a changed data set, applied to arrays of the user's types."""

    def __init__(self, contents: Contents, changed: Dataset) -> None:
        self.contents, self.changed = contents, changed.to("cpu")
        graph, (sources, targets) = self.changed.graph, contents.edges.index
        self.num_nodes, self.new_nodes = graph.num_nodes, graph.num_nodes - contents.num_nodes
        if self.new_nodes < 0:
            raise InputError(f"the data has {contents.num_nodes} nodes, and its changed version only {graph.num_nodes}")
        self.kept = graph.adjacency.has(sources, targets) | (sources == targets)
        self.edges = contents.edges.matching(graph.adjacency, directed=graph.directed)
        self.added = self.edges.index[:, int(self.kept.sum()) :]

    def adjacency(self, like: Any, *, transposed: bool = False) -> Any:
        """Untouched entries keep their values, and new ones get the median."""
        old = to_coo(like, "the adjacency")
        values = old.data[old.data != 0]
        typical = np.quantile(values.astype(np.float64), 0.5, method="lower") if len(values) else 1
        data = np.concatenate([values[self.kept.numpy()], np.full(self.added.shape[1], typical, values.dtype)])
        index = self.edges.index.flip(0) if transposed else self.edges.index
        return _as_kind_of(like, sp.coo_array((data, tuple(index.numpy())), shape=(self.num_nodes, self.num_nodes)))

    def features(self) -> Any:
        """The user's own object if nothing changed. Untouched entries keep their precision."""
        like, x = self.contents.features, self.changed.graph.x.to_scipy()
        if like is None:
            is_identity = x.shape[0] == x.shape[1] and not (x != sp.eye_array(x.shape[0])).nnz
            return None if is_identity else self.changed.graph.x.dense
        old = sp.csr_array(to_coo(like, "the features"), dtype=np.float64, copy=True)
        old.resize(x.shape)
        differs = old.astype(np.float32) != x
        if not differs.nnz and not self.new_nodes:
            return like
        return _as_kind_of(like, sp.coo_array(old - old.multiply(differs) + x.multiply(differs)))

    def labels(self) -> Any:
        """In the form in which they were given: numbers, one-hot rows or words."""
        like, new = self.contents.labels, self.changed.labels.numpy()
        if like is None:
            return None
        old, words = class_labels(like, self.contents.num_nodes)
        nodes = np.flatnonzero(np.pad(old.numpy(), (0, self.new_nodes), constant_values=-2) != new)
        if not len(nodes):
            return like
        array = to_numpy(like)
        rows = np.pad(array.reshape(len(old), -1), ((0, self.new_nodes), (0, 0)), "edge")
        if words:
            rows[nodes, 0] = np.array([*words, ""])[new[nodes]]
        elif rows.shape[1] > 1:
            rows[nodes] = new[nodes, None] == np.arange(rows.shape[1])
        else:
            # Booleans and unsigned numbers cannot say "unlabelled".
            rows = rows.astype(np.int64) if rows.dtype.kind in "bu" and self.new_nodes else rows
            rows[nodes, 0] = new[nodes]
        rows = rows.reshape(-1, *array.shape[1:]) if len(array) == len(old) else rows.T
        if isinstance(like, Tensor):
            return torch.from_numpy(rows).to(like.device)
        return rows.tolist() if isinstance(like, list) else rows

    def padded(self, array: Any) -> Any:
        """An array with one entry for each node, such as a mask, with zeros for the new nodes."""
        if isinstance(array, list):
            return array + [type(array[0])() for _ in range(self.new_nodes)]
        axis = list(array.shape).index(self.contents.num_nodes)
        shape = (*array.shape[:axis], self.new_nodes, *array.shape[axis + 1 :])
        if isinstance(array, Tensor):
            return torch.cat([array, array.new_zeros(shape)], axis)
        return np.concatenate([array, np.zeros(shape, array.dtype)], axis)

    def padded_if_mask(self, part: Any) -> Any:
        """A list of nodes stays as it is."""
        array = to_numpy(part)
        is_mask = self.contents.num_nodes in array.shape and np.isin(array, (0, 1)).all()
        return self.padded(part) if is_mask and self.new_nodes else part


def _as_kind_of(like: Any, matrix: sp.coo_array) -> Any:
    """`matrix` in the class, layout, device and, if its values allow that, the number type of `like`."""
    if hasattr(like, "from_torch_sparse_coo_tensor"):
        return like.from_torch_sparse_coo_tensor(_as_kind_of(like.to_torch_sparse_coo_tensor(), matrix))
    if isinstance(like, Tensor):
        index = torch.from_numpy(np.stack([matrix.row, matrix.col]).astype(np.int64))
        values = torch.from_numpy(matrix.data)
        fits = like.is_floating_point() or torch.equal(values.to(like.dtype).to(values.dtype), values)
        values = values.to(like.dtype if fits else torch.float32)
        tensor = torch.sparse_coo_tensor(index, values, matrix.shape, device=like.device).coalesce()
        if like.layout == torch.strided:
            return tensor.to_dense().reshape(-1, *like.shape[1:]) if like.dim() == 1 else tensor.to_dense()
        return tensor.to_sparse(layout=like.layout)
    dtype = like.dtype if sp.issparse(like) else np.asarray(like).dtype
    if dtype.kind == "f" or np.array_equal(matrix.data.astype(dtype), matrix.data):
        matrix = matrix.astype(np.float32 if dtype == np.float16 else dtype)
    if sp.issparse(like):
        return type(like)(matrix)
    return matrix.toarray().ravel() if np.ndim(like) == 1 else matrix.toarray()
