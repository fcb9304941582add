"""A graph as DeepRobust holds it: (adj, features, labels, idx_train, idx_val, idx_test)."""

from collections.abc import Sequence
from typing import Any

import scipy.sparse as sp
from torch import Tensor

from graphsiege.data.arrays import adjacency_edges
from graphsiege.data.memory.contents import Contents, Difference
from graphsiege.errors import InputError

PART_NAMES = ("idx_train", "idx_val", "idx_test")


def unpack(data: Sequence[Any]) -> Contents:
    if len(data) not in (2, 3, 6):
        raise InputError("give (adj, features, labels), or those and (idx_train, idx_val, idx_test)")
    edges, num_nodes = adjacency_edges(data[0])
    parts = {name: part for name, part in zip(PART_NAMES, data[3:], strict=False) if part is not None}
    return Contents(edges, num_nodes, data[1], data[2] if len(data) > 2 else None, parts)


def repack(data: Sequence[Any], changes: Difference) -> Sequence[Any]:
    features = changes.features()
    if data[1] is None and features is not None and not isinstance(data[0], Tensor):
        features = sp.csr_matrix(features.numpy())
    parts = [part if part is None else changes.padded_if_mask(part) for part in data[3:]]
    items = [changes.adjacency(data[0]), features, changes.labels(), *parts][: len(data)]
    return items if isinstance(data, list) else tuple(items)
