"""Splits that come with the data or in a file, under any of their usual names and shapes."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphsiege.data.arrays import is_whole, to_numpy
from graphsiege.errors import InputError
from graphsiege.numerics.archive import open_npz

PART_WORDS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2}
_KIND = "idx|idxs|index|indices|masks?|ids?|nid|nodes|set|split"
_PART_NAME = re.compile(rf"(?:(?:{_KIND}|is|in)[ _.-]?)?({'|'.join(PART_WORDS)})(?:[ _.-]?(?:{_KIND}))?")


class Parts(NamedTuple):
    """The nodes of each part, or None where the data does not give that part."""

    train: np.ndarray | None
    val: np.ndarray | None
    test: np.ndarray | None

    def renumbered(self, numbers: np.ndarray) -> "Parts":
        return Parts(*(None if part is None else numbers[part] for part in self))


def part_names(names: Iterable[str]) -> dict[str, int]:
    """Those of `names` that stand for a part, such as idx_train, val_mask or test_idx, with that part's number."""
    matches = {name: _PART_NAME.fullmatch(str(name).casefold()) for name in names}
    found = {name: PART_WORDS[match[1]] for name, match in matches.items() if match}
    # `valid`, `train` or `is_test` alone may well be a feature.
    sure = {name: part for name, part in found.items() if re.search(_KIND, name.casefold().replace("valid", ""))}
    if 0 in sure.values() or not (0 in found.values() and len(set(found.values())) > 1):
        return sure
    return found


def find_parts(arrays: Mapping[str, Any], num_nodes: int, index: int = 0) -> Parts | None:
    """The split among named arrays, if there is one. `index` picks one of several."""
    parts: dict[int, np.ndarray] = {}
    most = 1
    for name, part in part_names(arrays).items():
        splits = _splits(arrays[name], name, num_nodes)
        most = max(most, len(splits))
        # One test set may go with several training sets.
        nodes = _nodes(splits[min(index, len(splits) - 1)], name, num_nodes)
        if not np.array_equal(parts.setdefault(part, nodes), nodes):
            raise InputError(f"`{name}` and another array give different {Parts._fields[part]} nodes; remove one")
    if index >= most:
        raise InputError(f"dataset.split_index={index}, but the data has {most if parts else 'no'} split(s), from 0")
    return Parts(*map(parts.get, range(3))) if parts else None


def _splits(given: Any, name: str, num_nodes: int) -> Sequence[np.ndarray]:
    """One mask or list of nodes for each split."""
    if isinstance(given, list | tuple) and given and np.ndim(given[0]) and len(set(map(np.shape, given))) > 1:
        return [to_numpy(split) for split in given]
    array = to_numpy(sorted(given) if isinstance(given, set) else given)
    if array.ndim == 1:
        return [array]
    if array.ndim != 2 or array.shape[0] == array.shape[1]:
        raise InputError(f"`{name}` has shape {array.shape}; give a mask of {num_nodes} nodes or a list of nodes")
    nodes_first = array.shape[0] == num_nodes or (array.shape[1] != num_nodes and array.shape[0] > array.shape[1])
    return list(array.T if nodes_first else array)


def _nodes(array: np.ndarray, name: str, num_nodes: int) -> np.ndarray:
    if array.ndim != 1 or not is_whole(array):
        raise InputError(f"`{name}` must be a mask or a list of node numbers")
    if array.dtype == bool or (len(array) > 2 and np.isin(array, (0, 1)).all()):
        if len(array) != num_nodes:
            raise InputError(f"`{name}` is a mask of {len(array):,} nodes, but the graph has {num_nodes:,}")
        return np.flatnonzero(array)
    if len(outside := array[(array < 0) | (array >= num_nodes)]):
        raise InputError(f"`{name}` names node {int(outside[0])}, but the graph's nodes are 0 to {num_nodes - 1}")
    return np.sort(array).astype(np.int64)


def read_split_file(path: Path) -> dict[str, Any]:
    """The arrays of a JSON or .npz file that are named as parts of a split."""
    if path.suffix.lower() == ".npz" or not path.is_file():
        with open_npz(path) as stored:
            arrays = {name: stored[name] for name in part_names(stored)}
    else:
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise InputError(f"{path} is neither JSON nor an .npz file: {error}") from None
        arrays = {name: content[name] for name in part_names(content)} if isinstance(content, dict) else {}
    if not arrays:
        raise InputError(f"{path} holds no split; it needs idx_train, idx_val and idx_test")
    return arrays
