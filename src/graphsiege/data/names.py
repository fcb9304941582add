"""From the user's node IDs and column names, listed or in a file, to indices."""

from collections.abc import Sequence
from pathlib import Path

from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset

Name = str | int


def node_names(dataset: Dataset) -> Sequence[str]:
    return dataset.node_ids or [str(node) for node in range(dataset.graph.num_nodes)]


def class_names(dataset: Dataset) -> list[str]:
    return list(dataset.class_names or map(str, range(dataset.num_classes)))


def find_class(dataset: Dataset, name: Name, setting: str) -> int:
    """Letter case counts only where it tells classes apart. `setting` is where the user gave the name."""
    names, wanted = class_names(dataset), str(name)
    matches = [each for each in names if each == wanted] or [n for n in names if n.casefold() == wanted.casefold()]
    if len(matches) != 1:
        raise InputError(f"{setting}={wanted} names no class; the classes are {', '.join(names[:20])}")
    return names.index(matches[0])


def _from_file(dataset: Dataset, path: Path, count: int) -> list[int]:
    import pyarrow as pa

    from graphsiege.data.tables.references import read_edges, read_nodes

    ids = pa.array(node_names(dataset))
    return (read_nodes(path, ids) if count == 1 else read_edges(path, ids).nodes).flatten().tolist()


def find_nodes(dataset: Dataset, nodes: Sequence[Name] | Path) -> list[int]:
    if isinstance(nodes, Path):
        return _from_file(dataset, nodes, 1)
    index = {name: node for node, name in enumerate(node_names(dataset))} if nodes else {}
    if unknown := [name for name in nodes if str(name) not in index]:
        raise InputError(f"there is no node '{unknown[0]}'")
    return [index[str(name)] for name in nodes]


def find_pairs(dataset: Dataset, pairs: Sequence[tuple[Name, Name]] | Path) -> list[tuple[int, int]]:
    ends = (
        _from_file(dataset, pairs, 2)
        if isinstance(pairs, Path)
        else find_nodes(dataset, [end for pair in pairs for end in pair])
    )
    return list(zip(ends[::2], ends[1::2], strict=True))


def find_columns(dataset: Dataset, columns: Sequence[Name]) -> list[int]:
    """The name of a column of categories or of lists stands for all of its features."""
    names = dataset.feature_names or [str(column) for column in range(dataset.graph.num_features if columns else 0)]
    found = []
    for wanted in (str(column).casefold() for column in columns):
        starts = (f"{wanted}=", f"{wanted}[")
        if not (hits := [i for i, name in enumerate(names) if f"{name.casefold()}=".startswith(starts)]):
            raise InputError(f"there is no feature column '{wanted}'")
        found += hits
    return found
