"""What a trained model expects of a graph, and what its outputs mean."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from graphsiege.data.memory import as_dataset, as_graph
from graphsiege.data.names import class_names, node_names
from graphsiege.data.source import Source
from graphsiege.data.tables.source import Tables, UnlabelledGraph
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.encoding import Encoding
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.settings import Settings

# The settings of `dataset=csv` that also bear on new tables.
READING = ("id_column", "label_column", "source_column", "target_column", "weight_column", "decimal", "letter_case")


class Schema(Settings):
    class_names: list[str]
    num_features: int
    encoding: dict[str, Any] | None
    """How a node table's columns became the features, if the model was trained from one."""
    node_ids: list[str] | None
    """Only if there were no features, so that each node had one of its own."""
    directed: bool
    weighted: bool
    reading: dict[str, Any]

    @classmethod
    def of(cls, dataset: Dataset, source: Any = None) -> Schema:
        graph = dataset.graph
        return cls(
            class_names=class_names(dataset),
            num_features=graph.num_features,
            encoding=dataset.encoding.to_dict() if dataset.encoding else None,
            node_ids=list(node_names(dataset)) if _is_identity(graph.x) else None,
            directed=graph.directed,
            weighted=graph.given is not None and graph.given.weights is not None,
            reading={name: getattr(source, name) for name in READING} if isinstance(source, Tables) else {},
        )

    def read_tables(self, tables: Tables) -> UnlabelledGraph:
        """What `tables` does not set is as it was in training."""
        stored = self.reading | {"directed": self.directed}
        tables = tables.replace(**{name: value for name, value in stored.items() if name not in tables.changed()})
        read = tables.read_with(Encoding(()) if self.node_ids else self._encoding())
        return replace(read, graph=self._fitting(read.graph, read.node_ids))

    def graph_of(self, data: Any) -> Graph:
        """From any data that the Python interface takes. It needs no labels."""
        if isinstance(data, Tables):
            return self.read_tables(data).graph
        if not isinstance(data, Dataset | Source):
            return self._fitting(as_graph(data, directed=self.directed), None)
        dataset, encoding = as_dataset(data), self._encoding()
        if encoding and dataset.encoding and encoding.feature_names != dataset.encoding.feature_names:
            raise InputError(
                "these tables were encoded otherwise than the model's; pass Tables(edges=..., nodes=...) without load()"
            )
        return self._fitting(dataset.graph, dataset.node_ids)

    def _encoding(self) -> Encoding | None:
        return None if self.encoding is None else Encoding.from_dict(self.encoding)

    def _fitting(self, graph: Graph, ids: Sequence[str] | None) -> Graph:
        if self.node_ids and _is_identity(graph.x):
            graph = graph.with_features(
                self._own_features(ids or [str(node) for node in range(graph.num_nodes)], graph)
            )
        if graph.num_features != self.num_features:
            raise InputError(f"the graph has {graph.num_features} features, and the model takes {self.num_features}")
        return graph

    def _own_features(self, ids: Sequence[str], graph: Graph) -> SparseMatrix:
        """A node that was there in training gets its feature back, and a new one gets none."""
        columns = {name: column for column, name in enumerate(self.node_ids or ())}
        found = torch.tensor([columns.get(name, -1) for name in ids], device=graph.device)
        if not len(known := (found >= 0).nonzero()[:, 0]):
            raise InputError("the model was trained without features and knows nodes by ID, but knows none of these")
        return SparseMatrix.from_entries(known, found[known], graph.x.values[known], (len(ids), self.num_features))


def _is_identity(x: SparseMatrix) -> bool:
    return x.shape[0] == x.shape[1] == len(x.col) and bool(((x.row == x.col) & (x.values == 1)).all())
