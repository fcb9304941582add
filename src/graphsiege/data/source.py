"""The contract of a data source."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt

from graphsiege.data.downloads import default_data_dir, fetch, registry
from graphsiege.data.given_splits import Parts, find_parts, read_split_file
from graphsiege.data.reading import Reading
from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.scaling import ScalingRule
from graphsiege.settings import Settings

Scale = bool | Literal["rows"]
SCALING_RULES: dict[Scale, ScalingRule] = {True: "auto", False: "none", "rows": "rows"}


class Source(Settings):
    """Where a data set comes from. A subclass gives `read`."""

    split_file: Path | None = None
    """A JSON or .npz file with idx_train, idx_val and idx_test, or the name of a public one."""
    split_index: NonNegativeInt = 0
    """Which split to use, if the data or the split file holds several."""
    scale: Scale = True
    """How the models that we train scale the features: each numeric column, not at all, or each row to sum 1."""

    @abstractmethod
    def read(self, data_dir: Path) -> Reading:
        """The graph and its labels, with the data's own split number `own_split_index` if it has one."""

    @property
    def own_split_index(self) -> int:
        return 0 if self.split_file else self.split_index

    def load(self, data_dir: str | Path | None = None, split_seed: int | None = None) -> Dataset:
        folder = Path(data_dir).expanduser() if data_dir else default_data_dir()
        # A public split file is the data set's own split, which a seed may replace like any other.
        is_public = str(self.split_file) in registry()
        if split_seed is not None and (self.split_index or (self.split_file and not is_public)):
            raise InputError("split_seed draws a new split, so it cannot go with dataset.split_file or split_index")
        reading = self.read(folder)
        reading = replace(reading, details=reading.details | {"scaling": SCALING_RULES[self.scale]})
        if self.split_file is None:
            if self.split_index and reading.parts is None:
                raise InputError(f"dataset.split_index={self.split_index}, but the data has no split of its own")
            return reading.dataset(split_seed)
        path = self.split_file.expanduser()
        if is_public and not path.exists():
            path = fetch(str(path), folder)
        arrays = read_split_file(path)
        try:
            parts = self.parts_in(arrays, reading)
            if path.name in registry():
                _check_covers(parts, reading.graph.num_nodes)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return replace(reading, parts=parts).dataset(split_seed, f"the split in {path.name}")

    def parts_in(self, arrays: dict[str, Any], reading: Reading) -> Parts:
        """The nodes that the arrays of a split file stand for."""
        parts = find_parts(arrays, reading.graph.num_nodes, self.split_index)
        assert parts
        return parts


def _check_covers(parts: Parts, num_nodes: int) -> None:
    """A public split holds every node of its graph, but for one that rounding may leave out."""
    if (count := sum(len(part) for part in parts if part is not None)) < num_nodes - 1:
        raise InputError(f"this split was made for another graph: it has {count:,} nodes, and the graph {num_nodes:,}")
