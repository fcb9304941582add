"""PyG's `Data` and data sets."""

import pkgutil
from pathlib import Path
from typing import Any

import torch

from graphsiege.data.check import checked_dataset
from graphsiege.data.source import Source
from graphsiege.errors import InputError
from graphsiege.graph.dataset import UNLABELLED, Dataset
from graphsiege.numerics.sparse import SparseMatrix


def from_pyg(data: Any) -> Dataset:
    """Nodes keep their numbers and features stay as they are. Of several splits in the masks, the first is used."""
    edge_index, y, x = (getattr(data, name, None) for name in ("edge_index", "y", "x"))
    if edge_index is None or y is None or y.numel() != data.num_nodes:
        raise InputError("node classification needs one graph with `edge_index` and one label per node in `y`")
    y = y.cpu().flatten()
    if y.is_floating_point():
        y = y.nan_to_num(UNLABELLED)
        if (y != y.round()).any():
            raise InputError("the labels in `y` must be whole numbers")
    parts = None
    if getattr(data, "train_mask", None) is not None:
        masks = [getattr(data, f"{part}_mask", None) for part in ("train", "val", "test")]
        train, val, test = (
            torch.zeros_like(y, dtype=torch.bool) if m is None else m.cpu().view(len(y), -1)[:, 0].bool() for m in masks
        )
        parts = [mask.nonzero()[:, 0] for mask in (train, val, ~train & ~val if masks[2] is None else test)]
        if masks[1] is None and masks[2] is None:
            # As in a 10/10/80 split, one in nine of the other nodes validates.
            held = torch.arange(len(parts[2])) % 9 == 0
            parts[1:] = parts[2][held], parts[2][~held]
    weighted = any(getattr(data, name, None) is not None for name in ("edge_weight", "edge_attr"))
    notes = ["Edge weights and attributes are not used."] * weighted
    labels = y.long().clamp(min=UNLABELLED)
    return checked_dataset(edge_index.cpu().long().T, None if x is None else _features(x), labels, parts, notes)


def _features(x: torch.Tensor) -> SparseMatrix:
    x = x.detach().cpu().float()
    if x.layout == torch.strided:
        return SparseMatrix.from_dense(x.view(len(x), -1))
    entries = x.to_sparse_coo().coalesce()
    row, col = entries.indices()
    matrix = SparseMatrix.from_entries(row, col, entries.values(), (x.shape[0], x.shape[1]))
    return matrix.filtered(matrix.values != 0)


class PygDataset(Source):
    """Any of PyG's node-classification data sets. PyG's loaders may download, and may unpickle what they read."""

    target: str
    """The class, such as torch_geometric.datasets.Planetoid."""
    name: str | None = None
    root: str | None = None
    """None: a folder under the data folder. PyG writes there."""
    arguments: dict[str, Any] = {}

    def read(self, data_dir: Path) -> Dataset:
        try:
            kind = pkgutil.resolve_name(self.target)
        except (ImportError, AttributeError, ValueError):
            raise InputError(f"dataset.target={self.target} names no class that can be imported") from None
        root = self.root or str(data_dir / kind.__name__.lower())
        arguments = ({"name": self.name} if self.name else {}) | self.arguments
        # Some of PyG's small graphs are built in and take no folder.
        arguments |= {"root": root} if "root" in kind.__init__.__code__.co_varnames else {}
        try:
            graphs = kind(**arguments)
        except Exception as error:
            raise InputError(f"PyG could not load {kind.__name__} in {root}: {error}".splitlines()[0]) from None
        if len(graphs) != 1:
            raise InputError(f"{kind.__name__} holds {len(graphs)} graphs; node classification needs one")
        return from_pyg(graphs[0])
