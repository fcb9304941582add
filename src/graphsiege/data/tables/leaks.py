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
    known, class_sizes = labels[rows], np.bincount(labels[rows])
    columns = zip(features.encoding.columns, features.values, strict=True)
    return [column.name for column, values in columns if _leaks(values[rows], known, class_sizes)]


def _leaks(values: np.ndarray, labels: np.ndarray, class_sizes: np.ndarray) -> bool:
    # Most cells of a wide table are zero, so those are counted by what the others leave.
    nonzero = np.flatnonzero(values != 0)
    others, distinct = values[nonzero], np.unique(values[nonzero])
    num_values = len(distinct) + int(len(others) < len(values))
    if num_values * FEWEST_NODES > len(values):
        # Of a measurement, only whether it is zero or missing can be a copy.
        others = np.abs(np.sign(others))
        distinct = np.unique(others)
    shape = (len(distinct), len(class_sizes))
    cells = np.searchsorted(distinct, others) * shape[1] + labels[nonzero]
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    counts, distinct = np.vstack([counts, class_sizes - counts.sum(0)]), np.append(distinct, 0)
    return _marks_a_class(counts) or _tells_every_class(counts[~np.isnan(distinct)])


def _marks_a_class(counts: np.ndarray) -> bool:
    """Whether all nodes of some class, and no others, have one value. `counts` is [values, classes]."""
    alone = (counts == counts.sum(0)) & (counts == counts.sum(1, keepdims=True))
    return bool((alone & (counts >= FEWEST_NODES) & (counts.sum() - counts >= FEWEST_NODES)).any())


def _tells_every_class(counts: np.ndarray) -> bool:
    guessing_errors = counts.sum() - counts.sum(0).max()
    errors = counts.sum() - counts.max(1).sum()
    return bool(guessing_errors >= FEWEST_NODES and errors <= COPY_ERRORS * guessing_errors)
