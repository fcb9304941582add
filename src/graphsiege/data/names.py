"""From the user's node IDs and column names to indices."""

from collections.abc import Sequence
from pathlib import Path

from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset

Name = str | int


def node_names(dataset: Dataset) -> Sequence[str]:
    return dataset.node_ids or [str(node) for node in range(dataset.graph.num_nodes)]


def find_nodes(dataset: Dataset, nodes: Sequence[Name] | Path) -> list[int]:
    index = {name: node for node, name in enumerate(node_names(dataset))} if nodes else {}
    assert not isinstance(nodes, Path)
    if unknown := [name for name in nodes if str(name) not in index]:
        raise InputError(f"there is no node '{unknown[0]}'")
    return [index[str(name)] for name in nodes]


def find_pairs(dataset: Dataset, pairs: Sequence[tuple[Name, Name]] | Path) -> list[tuple[int, int]]:
    assert not isinstance(pairs, Path)
    ends = find_nodes(dataset, [end for pair in pairs for end in pair])
    return list(zip(ends[::2], ends[1::2], strict=True))


def find_columns(dataset: Dataset, columns: Sequence[Name]) -> list[int]:
    names = list(dataset.feature_names or map(str, range(dataset.graph.num_features))) if columns else []
    if unknown := [name for name in columns if str(name) not in names]:
        raise InputError(f"there is no feature column '{unknown[0]}'")
    return [names.index(str(name)) for name in columns]
