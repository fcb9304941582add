"""Pro-GNN's further data sets: a zip of NAME/NAME.edge, .feature and .label, all whitespace-separated text."""

import io
import zipfile
from itertools import islice
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from graphsiege.data.arrays import feature_matrix, listed_edges
from graphsiege.data.downloads import fetch
from graphsiege.data.preparation import prepare
from graphsiege.data.reading import Reading
from graphsiege.data.source import Source
from graphsiege.graph.graph import Graph

# The features are written out densely, so they are made sparse a few rows at a time.
ROWS_AT_ONCE = 512


def _feature_rows(lines: list[bytes]) -> sp.csr_array:
    """Rows of single digits one space apart, as in bags of words, are read in place, which is several times as fast."""
    rows = [line.rstrip() + b" " for line in lines]
    if len(set(map(len, rows))) == 1 and len(rows[0]) % 2 == 0:
        # Each cell with its space is one 16-bit number, and those of the ten digits follow one another.
        digits = np.frombuffer(b"".join(rows), "<u2") - np.frombuffer(b"0 ", "<u2")
        if digits.max() < 10:
            places, width = np.flatnonzero(digits != 0), len(rows[0]) // 2
            return sp.csr_array((digits[places].astype(np.float32), divmod(places, width)), shape=(len(rows), width))
    return sp.csr_array(np.loadtxt(lines, dtype=np.float32, ndmin=2))


def read_archive(path: Path) -> Reading:
    member = f"{path.stem}/{path.stem}"
    with zipfile.ZipFile(path) as archive:
        labels = np.loadtxt(archive.read(f"{member}.label").splitlines(), ndmin=1)
        pairs = np.loadtxt(archive.read(f"{member}.edge").splitlines(), dtype=np.int64, ndmin=2)
        with io.BufferedReader(archive.open(f"{member}.feature"), 2**20) as lines:  # type: ignore[type-var]
            blocks = []
            while block := list(islice(lines, ROWS_AT_ONCE)):
                blocks.append(_feature_rows(block))
    edges = listed_edges(pairs, f"{member}.edge", in_rows=True)
    # DeepRobust keeps all nodes of these graphs.
    return prepare(Graph.build(edges.index.T, len(labels), feature_matrix(sp.vstack(blocks))), labels)


class PublicArchive(Source):
    file: str

    def read(self, data_dir: Path) -> Reading:
        return read_archive(fetch(self.file, data_dir))
