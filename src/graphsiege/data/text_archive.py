"""Pro-GNN's further data sets: a zip of NAME/NAME.edge, .feature and .label, all whitespace-separated text."""

import zipfile
from itertools import islice
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from graphsiege.data.downloads import fetch
from graphsiege.data.preparation import prepare
from graphsiege.data.source import Source
from graphsiege.graph.dataset import Dataset

# The features are written out densely, so they are made sparse a few rows at a time.
ROWS_AT_ONCE = 512


def read_archive(path: Path) -> Dataset:
    member = f"{path.stem}/{path.stem}"
    with zipfile.ZipFile(path) as archive:
        labels = np.loadtxt(archive.read(f"{member}.label").splitlines(), ndmin=1)
        pairs = np.loadtxt(archive.read(f"{member}.edge").splitlines(), dtype=np.int64, ndmin=2)
        lines, blocks = iter(archive.read(f"{member}.feature").splitlines()), []
    while block := list(islice(lines, ROWS_AT_ONCE)):
        blocks.append(sp.csr_array(np.loadtxt(block, dtype=np.float32, ndmin=2)))
    adjacency = sp.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(labels), len(labels)))
    # DeepRobust keeps all nodes of these graphs.
    return prepare(adjacency, sp.vstack(blocks), labels, largest_component=False)


class PublicArchive(Source):
    file: str

    def read(self, data_dir: Path) -> Dataset:
        return read_archive(fetch(self.file, data_dir))
