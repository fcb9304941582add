"""Flips that were stored when the table reader still scaled the features and hashed the scaled graph.

The arithmetic here must stay exactly as it is, since the hash depends on every bit of its result.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from graphsiege.graph.dataset import Dataset
from graphsiege.graph.encoding import Column
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix

NUMERIC_WEIGHT = 16
TRUTH_WORDS = {"false", "true", "no", "yes"}

Inverse = Callable[[float], float]


@dataclass(frozen=True)
class ScaledGraph:
    graph: Graph
    places: list[int]
    """Today's feature for each of its features."""
    inverses: dict[int, Inverse]
    """From a value of one of its features to the user's units."""

    def converted(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The arrays of a `flips.npz` that was made for this graph, with today's features and the user's units."""
        nodes, features = arrays["features"].reshape(-1, 2).T
        converted = {**arrays, "features": np.stack([nodes, np.array(self.places)[features]], 1)}
        if "values" in arrays:
            entries = zip(features.tolist(), arrays["values"].tolist(), strict=True)
            values = [self.inverses.get(feature, float)(value) for feature, value in entries]
            converted["values"] = np.array(values, dtype=np.float32)
        return converted


def scaled_graph(dataset: Dataset, fingerprint: str) -> ScaledGraph | None:
    """The data set's graph as version 1 read it, if that has this hash."""
    if dataset.table is None or dataset.table.values is None or dataset.graph.directed:
        return None
    current = SparseMatrix.from_scipy(dataset.table.values.tocsr()[dataset.table.rows]).to_scipy()
    # The table knows nothing of what has been done to the graph since it was read.
    if current.shape != dataset.graph.x.shape or (current != dataset.graph.x.to_scipy()).nnz:
        return None
    readings = (_read(dataset, scale=scale) for scale in (True, False))
    return next((reading for reading in readings if reading.graph.fingerprint == fingerprint), None)


def _read(dataset: Dataset, *, scale: bool) -> ScaledGraph:
    assert dataset.encoding and dataset.table and dataset.table.values is not None
    table = dataset.table.values
    places: list[int] = []
    blocks, inverses = [], {}
    for column in dataset.encoding.columns:
        for place in dataset.encoding.places[column.name]:
            values = table[:, [place]].toarray().ravel()
            if scale and column.kind in ("whole", "number"):
                values, inverses[len(places)] = _rescaled(values)
            for part in _as_read(column, values):
                blocks.append(sp.csc_array(part.astype(np.float32)[:, None]))
                places.append(place)
    per_node = np.float64(sum(blocks[feature].nnz for feature in inverses)) / table.shape[0]
    if per_node > NUMERIC_WEIGHT:
        weight = np.sqrt(NUMERIC_WEIGHT / per_node)
        for feature, inverse in inverses.items():
            blocks[feature].data *= weight
            inverses[feature] = _after_dividing(inverse, weight)
    x = SparseMatrix.from_scipy(sp.hstack(blocks, format="csr")[dataset.table.rows])
    return ScaledGraph(Graph.build(dataset.graph.edges.cpu(), len(dataset.table.rows), x), places, inverses)


def _as_read(column: Column, values: np.ndarray) -> list[np.ndarray]:
    """Words such as Y and N were two categories."""
    if column.kind != "binary" or {word.casefold() for word in column.words} <= TRUTH_WORDS:
        return [values]
    return [values == column.words.index(word) for word in sorted(column.words, key=str.casefold)]


def _after_dividing(inverse: Inverse, weight: float) -> Inverse:
    return lambda value: inverse(value / weight)


def _rescaled(values: np.ndarray) -> tuple[np.ndarray, Inverse]:
    if np.count_nonzero(values) < len(values) / 2:
        centre, width = 0.0, np.median(np.abs(values[values != 0]))
        squashed = np.arcsinh(values / width)
        mean, spread = 0.0, np.sqrt(np.square(squashed[values != 0]).mean())
    else:
        centre = np.median(values)
        width = 3 * np.median(np.abs(values - centre)) or np.abs(values - centre).max() or 1
        squashed = np.arcsinh((values - centre) / width)
        mean, spread = squashed.mean(), squashed.std() or 1
    return (squashed - mean) / spread, lambda value: float(centre + width * np.sinh(value * spread + mean))
