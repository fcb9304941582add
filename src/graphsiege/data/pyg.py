"""The `pyg` data set."""

import inspect
import pkgutil
from pathlib import Path
from typing import Any

from graphsiege.data.memory import pyg_data
from graphsiege.data.reading import Reading
from graphsiege.data.source import Source
from graphsiege.errors import InputError


class PygDataset(Source):
    """Any of PyG's node-classification data sets. PyG's loaders may download, and may unpickle what they read."""

    target: str
    """The class, such as torch_geometric.datasets.Planetoid."""
    name: str | None = None
    root: str | None = None
    """None: a folder under the data folder. PyG writes there."""
    arguments: dict[str, Any] = {}
    directed: bool = False

    def read(self, data_dir: Path) -> Reading:
        try:
            kind = pkgutil.resolve_name(self.target)
        except (ImportError, AttributeError, ValueError):
            raise InputError(f"dataset.target={self.target} names no class that can be imported") from None
        root = self.root or str(data_dir / self.target.rpartition(".")[2].lower())
        arguments = ({"name": self.name} if self.name else {}) | self.arguments
        try:
            # Some of PyG's small graphs are built in and take no folder.
            if "root" in inspect.signature(kind).parameters:
                arguments["root"] = root
            graphs = kind(**arguments)
        except Exception as error:
            raise InputError(f"PyG could not load {self.target} in {root}: {error}".splitlines()[0]) from None
        return pyg_data.unpack(graphs).reading(directed=self.directed, split_index=self.own_split_index)
