"""Columns that give the label away. A model reads the answer from one, and so looks robust to any edge."""

import numpy as np

from graphsiege.data.tables.features import Features

# With fewer nodes than this for each value or class, a column may match the labels by chance.
FEWEST_NODES = 10
# A stale copy of the label still makes no more than this share of the errors of always naming the largest class.
COPY_ERRORS = 0.02
# Enough to tell, in a table of any length.
MOST_ROWS = 50_000


def leaking_columns(features: Features, labels: np.ndarray) -> list[str]:
    rows = np.flatnonzero(labels >= 0)
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    columns = zip(features.encoding.columns, features.values, strict=True)
    return [column.name for column, values in columns if _leaks(values[rows].astype(np.float32), labels[rows])]


def _leaks(values: np.ndarray, labels: np.ndarray) -> bool:
    distinct = np.unique(values)
    if len(distinct) * FEWEST_NODES > len(values):
        # Of a measurement, only whether it is zero or missing can be a copy.
        values = np.abs(np.sign(values))
        distinct = np.unique(values)
    codes = np.searchsorted(distinct, values)
    num_classes = labels.max() + 1
    counts = np.bincount(codes * num_classes + labels, minlength=len(distinct) * num_classes).reshape(-1, num_classes)
    return _marks_a_class(counts) or _tells_every_class(counts[~np.isnan(distinct)])


def _marks_a_class(counts: np.ndarray) -> bool:
    """Whether all nodes of some class, and no others, have one value. `counts` is [values, classes]."""
    alone = (counts == counts.sum(0)) & (counts == counts.sum(1, keepdims=True))
    return bool((alone & (counts >= FEWEST_NODES) & (counts.sum() - counts >= FEWEST_NODES)).any())


def _tells_every_class(counts: np.ndarray) -> bool:
    guessing_errors = counts.sum() - counts.sum(0).max()
    errors = counts.sum() - counts.max(1).sum()
    return bool(guessing_errors >= FEWEST_NODES and errors <= COPY_ERRORS * guessing_errors)
