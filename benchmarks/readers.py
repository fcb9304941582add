"""The child processes of `benchmarks.commands`: write a graph in every format, or read one and print the seconds.

Each reader imports what it needs and returns the call to be timed.
"""

import io
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp

# graphsiege would import it at its first split, inside the timed call.
import sklearn.model_selection  # noqa: F401

sys.path.append(str(Path(__file__).parents[1] / ".peer"))
CSV_COLUMNS = 1000


def _text(matrix, delimiter=" "):
    """Rows of binary features, written a byte at a time, since `savetxt` takes a minute on Flickr."""
    cells = np.full((matrix.shape[0], 2 * matrix.shape[1]), ord(delimiter), np.uint8)
    cells[:, ::2], cells[:, -1] = matrix.astype(bool).toarray().view(np.uint8) + ord("0"), ord("\n")
    return cells.tobytes()


def _lines(array, delimiter=" "):
    np.savetxt(text := io.BytesIO(), array, "%d", delimiter)
    return text.getvalue()


def write(folder, *overrides):
    """DeepRobust opens only files with the names that it knows, so every graph is `cora.npz` and `flickr.zip`."""
    import torch
    from hydra import compose, initialize_config_dir
    from hydra.utils import instantiate

    from graphsiege.cli.main import shipped

    with initialize_config_dir(str(shipped("conf")), version_base="1.3"):
        dataset = instantiate(compose("config", list(overrides)).dataset).load()
    graph, labels = dataset.graph, dataset.labels.numpy()
    x, edges = graph.x.to_scipy(), graph.edges.numpy()
    matrices = {"adj": graph.adjacency.to_scipy(), "attr": x}
    parts = {
        f"{name}_{p}": getattr(m, p) for name, m in matrices.items() for p in ("data", "indices", "indptr", "shape")
    }
    np.savez_compressed(folder / "cora.npz", labels=labels, **parts)

    narrow = x[:, :CSV_COLUMNS]
    header = ",".join(["id", "label", *(f"f{column}" for column in range(narrow.shape[1]))]) + "\n"
    rows = (b"%d,%d,%s" % (node, labels[node], row) for node, row in enumerate(_text(narrow, ",").splitlines(True)))
    (folder / "nodes.csv").write_bytes(header.encode() + b"".join(rows))
    (folder / "edges.csv").write_bytes(b"source,target\n" + _lines(edges, ","))

    with zipfile.ZipFile(folder / "flickr.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for kind, text in (("edge", _lines(edges)), ("label", _lines(labels)), ("feature", _text(x))):
            archive.writestr(f"flickr/flickr.{kind}", text)
        archive.extractall(folder)
    torch.save({"x": graph.x.dense, "edge_index": graph.edge_index, "y": dataset.labels}, folder / "data.pt")


class StoredGraph(list):
    """Loads as a processed PyG data set does."""

    def __init__(self, root):
        import torch
        from torch_geometric.data import Data

        super().__init__([Data(**torch.load(Path(root) / "data.pt"))])


def npz(folder):
    from graphsiege.data.npz import Npz

    return Npz(path=folder / "cora.npz").load


def csv(folder):
    # The reader imports these at their first use, and so does Arrow with pandas if that is installed.
    import clevercsv  # noqa: F401
    import ftfy  # noqa: F401
    import pyarrow

    pyarrow.array([""])

    from graphsiege.data.tables.source import Tables

    return Tables(edges=folder / "edges.csv", nodes=folder / "nodes.csv").load


def pyg(folder):
    import torch_geometric  # noqa: F401

    from graphsiege.data.pyg import PygDataset

    return PygDataset(target=f"{__name__}.StoredGraph", root=str(folder)).load


def archive(folder):
    from graphsiege.data.text_archive import read_archive

    return lambda: read_archive(folder / "flickr.zip")


def _deeprobust(folder, name):
    from benchmarks import peer

    dataset = peer.module("data").Dataset
    return lambda: dataset(str(folder), name, seed=15)


def npz_deeprobust(folder):
    return _deeprobust(folder, "cora")


def archive_deeprobust(folder):
    return _deeprobust(folder, "flickr")


def npz_pyg(folder):
    from torch_geometric.io import read_npz

    return lambda: read_npz(folder / "cora.npz")


def pyg_pyg(folder):
    import torch_geometric  # noqa: F401

    return lambda: StoredGraph(folder)


def csv_pandas(folder):
    import pandas as pd

    def read():
        nodes = pd.read_csv(folder / "nodes.csv", dtype={"id": str, "label": str}).set_index("id")
        edges = pd.read_csv(folder / "edges.csv", dtype=str)
        ends = tuple(nodes.index.get_indexer(edges[column]) for column in edges)
        adjacency = sp.coo_array((np.ones(len(edges)), ends), shape=(len(nodes), len(nodes)))
        labels, _ = pd.factorize(nodes.pop("label"))
        return (adjacency + adjacency.T).tocsr(), sp.csr_array(nodes.to_numpy(np.float32)), labels

    return read


if __name__ == "__main__":
    name, folder, *overrides = sys.argv[1:]
    if name == "write":
        write(Path(folder), *overrides)
    else:
        read = globals()[name](Path(folder))
        start = time.perf_counter()
        read()
        print(time.perf_counter() - start)
