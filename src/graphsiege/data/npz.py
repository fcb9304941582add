"""Graphs in the .npz format of Zügner and Günnemann, which DeepRobust reads."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from graphsiege.data.downloads import fetch
from graphsiege.data.preparation import prepare
from graphsiege.data.source import Source
from graphsiege.graph.dataset import Dataset, Split
from graphsiege.numerics.archive import open_npz


def _matrix(arrays: Mapping[str, np.ndarray], name: str) -> sp.csr_array:
    parts = tuple(arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
    matrix = sp.csr_array(parts, shape=tuple(arrays[f"{name}_shape"]))
    matrix.check_format()
    return matrix


def read_npz(path: Path, *, largest_component: bool, split: Split | None = None) -> Dataset:
    with open_npz(path) as arrays:
        features = _matrix(arrays, "attr") if "attr_data" in arrays else arrays.get("attr_matrix")
        adjacency, labels = _matrix(arrays, "adj"), arrays["labels"]
        return prepare(adjacency, features, labels, largest_component=largest_component, split=split)


class Npz(Source):
    """A user's file: CSR parts `adj_*`, optional features `attr_*`, and `labels` (negative: unlabelled)."""

    path: Path
    largest_component: bool = True

    def read(self, data_dir: Path) -> Dataset:
        return read_npz(self.path.expanduser(), largest_component=self.largest_component)


class PublicNpz(Source):
    """A public graph with the split that Jin et al. published with Pro-GNN."""

    file: str
    split_file: str

    def read(self, data_dir: Path) -> Dataset:
        path = fetch(self.file, data_dir)
        parts = json.loads(fetch(self.split_file, data_dir).read_bytes())
        split = Split.of(parts["idx_train"], parts["idx_val"], parts["idx_test"])
        # Its preparation is the published one, and no news to the user.
        return replace(read_npz(path, largest_component=True, split=split), notes=())
