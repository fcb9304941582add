"""Graphs in .npz files: the CSR parts of Zügner and Günnemann, or the edge lists of Platonov et al."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from graphsiege.data.arrays import adjacency_edges, class_labels, feature_matrix, listed_edges
from graphsiege.data.check import checked, graph_from_file, with_groups_fixed
from graphsiege.data.downloads import fetch
from graphsiege.data.given_splits import Parts, find_parts
from graphsiege.data.preparation import largest_component_of, prepare
from graphsiege.data.reading import Reading
from graphsiege.data.source import Source
from graphsiege.errors import InputError
from graphsiege.graph.edge_list import EdgeList
from graphsiege.graph.graph import Graph, check_graph
from graphsiege.numerics.archive import open_npz
from graphsiege.numerics.sparse import SparseMatrix

EDGE_NAMES = ("edges", "edge_index")
FEATURE_NAMES = ("attr_matrix", "node_features", "features", "x")
LABEL_NAMES = ("labels", "node_labels", "y")


@dataclass(frozen=True)
class Stored:
    edges: EdgeList
    x: SparseMatrix | None
    labels: np.ndarray
    parts: Parts | None
    is_csr: bool

    def largest_component(self) -> "Stored":
        """In the original order of its nodes."""
        kept = largest_component_of(self.edges, len(self.labels))
        if len(kept) == len(self.labels):
            return self
        numbers = np.full(len(self.labels), -1)
        numbers[kept] = np.arange(len(kept))
        parts = self.parts and Parts(*(part if part is None else np.intersect1d(part, kept) for part in self.parts))
        return Stored(
            self.edges.renumbered(torch.from_numpy(numbers)),
            self.x and self.x.rows(torch.from_numpy(kept)),
            self.labels[kept],
            parts and parts.renumbered(numbers),
            self.is_csr,
        )


def _csr(arrays: Mapping[str, np.ndarray], name: str) -> sp.csr_array:
    parts = tuple(arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
    matrix = sp.csr_array(parts, shape=tuple(arrays[f"{name}_shape"]))
    matrix.check_format()
    return matrix


def _first(arrays: Mapping[str, np.ndarray], names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in arrays), None)


def read_npz(path: Path, split_index: int = 0) -> Stored:
    with open_npz(path) as arrays:
        label_name, edge_name, is_csr = _first(arrays, LABEL_NAMES), _first(arrays, EDGE_NAMES), "adj_data" in arrays
        if label_name is None or not (is_csr or edge_name):
            raise InputError(f"it needs `labels`, and `edges` or the CSR parts `adj_*`; it holds {', '.join(arrays)}")
        labels = arrays[label_name]
        if edge_name and not is_csr:
            edges = listed_edges(arrays[edge_name], edge_name, arrays.get("edge_weight"), in_rows=edge_name == "edges")
            size = len(labels)
        else:
            edges, size = adjacency_edges(_csr(arrays, "adj"))
        feature_name = _first(arrays, FEATURE_NAMES)
        x = feature_matrix(_csr(arrays, "attr") if "attr_data" in arrays else feature_name and arrays[feature_name])
        # Checked here, so that an error names the file and the rows as they are in it.
        class_labels(labels, size)
        check_graph(edges.index.T, size, x)
        return Stored(edges, x, labels, find_parts(arrays, size, split_index), is_csr)


class Npz(Source):
    """A user's file, in either format."""

    path: Path
    largest_component: bool | None = None
    """None: as DeepRobust does, for a file of CSR parts that has no split of its own."""
    directed: bool = False

    def read(self, data_dir: Path) -> Reading:
        stored = whole = read_npz(self.path.expanduser(), self.own_split_index)
        notes = []
        if self.largest_component or (self.largest_component is None and whole.is_csr and not whole.parts):
            stored = whole.largest_component()
        if len(stored.labels) < len(whole.labels):
            notes.append(
                f"Kept the largest connected component: {len(stored.labels):,} of {len(whole.labels):,} nodes, "
                "numbered anew in their order. dataset.largest_component=false keeps all."
            )
        graph = graph_from_file(stored.edges, len(stored.labels), stored.x, directed=self.directed)
        reading = checked(prepare(graph, stored.labels, stored.parts), stored.edges)
        return replace(reading, notes=(*notes, *reading.notes))

    def parts_in(self, arrays: dict[str, Any], reading: Reading) -> Parts:
        try:
            return super().parts_in(arrays, reading)
        except InputError as error:
            hint = "If it numbers all nodes of the file, not its largest component, set dataset.largest_component=false"
            raise InputError(str(error) if self.largest_component is False else f"{error}.\n{hint}") from None


class PublicNpz(Source):
    """A public citation or blog graph, prepared as DeepRobust does it."""

    file: str
    directed: bool = False

    def read(self, data_dir: Path) -> Reading:
        stored = read_npz(fetch(self.file, data_dir)).largest_component()
        graph = Graph.build(stored.edges.index.T, len(stored.labels), stored.x, directed=self.directed)
        return prepare(graph, stored.labels)


class Heterophilous(Source):
    """A graph of Platonov et al. (2023), with all its nodes and one of its ten splits."""

    file: str
    directed_file: str | None = None
    directed: bool = False

    def read(self, data_dir: Path) -> Reading:
        if (file := self.directed_file if self.directed else self.file) is None:
            raise InputError(f"{self.file} is published without direction; unset dataset.directed")
        stored = read_npz(fetch(file, data_dir), self.own_split_index)
        graph = Graph.build(stored.edges.index.T, len(stored.labels), stored.x, directed=self.directed)
        return with_groups_fixed(prepare(graph, stored.labels, stored.parts))
