"""Flips that were made earlier, or elsewhere."""

from pathlib import Path

import scipy.sparse as sp

from graphsiege.attacks.check import checked_apply
from graphsiege.data.downloads import default_data_dir, fetch, registry
from graphsiege.data.preparation import graph_from_scipy
from graphsiege.errors import ContractError, InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.numerics.archive import open_npz
from graphsiege.settings import Settings
from graphsiege.store.flips_file import read_flips


class Precomputed(Settings):
    """Stands where an attacker would, and spends what its file holds, whatever the rate."""

    path: Path
    """A `flips.npz`, an adjacency saved by `scipy.sparse.save_npz`, or the name of a public poisoned graph."""

    def load(self, dataset: Dataset, data_dir: Path | None = None) -> tuple[Flips, float]:
        """The flips, and the cost of one feature flip."""
        path = self.path.expanduser()
        if not path.exists() and str(path) in registry():
            path = fetch(str(path), data_dir or default_data_dir())
        with open_npz(path) as arrays:
            flips, cost = (_difference(path, dataset), 1.0) if "format" in arrays else read_flips(arrays, dataset)
        try:
            checked_apply(dataset.graph, flips)
        except ContractError as error:
            raise InputError(f"{path}: {error}") from None
        return flips, cost


def _difference(path: Path, dataset: Dataset) -> Flips:
    if not dataset.has_own_split:
        raise InputError("a bare adjacency is taken to be made for the data set's own split; unset split_seed")
    matrix = sp.load_npz(path)
    if matrix.format in ("csr", "csc"):
        matrix.check_format()
    clean, poisoned = dataset.graph.to("cpu"), graph_from_scipy(matrix)
    if poisoned.num_nodes != clean.num_nodes:
        raise InputError(f"made for another graph: it has {poisoned.num_nodes} nodes, not {clean.num_nodes}")
    if 2 * poisoned.has_edges(clean.edges).sum() < clean.num_edges:
        raise InputError("made for another graph, or numbered differently: most of the clean edges are not in it")
    return Flips.between(clean, clean.with_edges(poisoned.edges))
