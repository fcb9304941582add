"""What holds between the features of one node."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from graphsiege.graph.encoding import Encoding
from graphsiege.graph.graph import Graph


def one_hot_groups(graph: Graph) -> list[range]:
    """Every run of adjacent binary columns in which each node has exactly one 1."""
    size, binary = graph.num_nodes, graph.binary_columns.cpu().numpy()
    if not binary.any():
        return []
    by_column = graph.x.to_scipy().tocsc()
    starts, rows = by_column.indptr.astype(np.int64), by_column.indices
    # A group has as many entries as there are nodes.
    ends = np.searchsorted(starts, starts + size).clip(max=graph.num_features)
    groups = []
    for first in np.flatnonzero(starts[ends] == starts + size):
        if binary[first : ends[first]].all() and np.bincount(rows[starts[first] : starts[first] + size]).max() == 1:
            groups.append(range(first, ends[first]))
    return groups


def categories(graph: Graph, encoding: Encoding | None) -> list[list[int]]:
    """The columns of each category. A table's encoding knows them, and other data is searched for them."""
    return encoding.one_hot_groups if encoding else [list(group) for group in one_hot_groups(graph)]


def number_marks(encoding: Encoding | None) -> dict[int, int]:
    """For each column that is no category and may be missing, the column that is 1 where it is."""
    if encoding is None:
        return {}
    marked = [column.name for column in encoding.columns if column.marked and column.kind != "category"]
    return {encoding.places[name][0]: encoding.marks[name] for name in marked}


def typical_row(graph: Graph, encoding: Encoding | None) -> Tensor:
    """Each column's median and each category's commonest word, with no number missing."""
    x = graph.x
    stored = torch.bincount(x.col, minlength=graph.num_features)
    row = x.values.new_zeros(graph.num_features)
    # The median of the other columns is zero.
    crowded = (2 * stored >= graph.num_nodes).nonzero()[:, 0]
    if len(crowded):
        row[crowded] = x.T.rows(crowded).dense.kthvalue((graph.num_nodes + 1) // 2).values
    for group in categories(graph, encoding):
        row[group] = 0
        row[group[int(stored[group].argmax())]] = 1
    row[list(number_marks(encoding).values())] = 0
    return row


def keeps_categories(rows: Tensor, groups: Sequence[list[int]]) -> bool:
    return all((rows[:, group].sum(1) == 1).all() for group in groups)
