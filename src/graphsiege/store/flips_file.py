"""`flips.npz`: flips, tied to the graph and split that they were made for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from graphsiege.errors import InputError
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.store.atomic import atomic

FLIPS_FILE = "flips.npz"
FORMAT_VERSION = 1


def flips_to_arrays(flips: Flips) -> dict[str, Any]:
    return {name: part.cpu().numpy() for name, part in vars(flips).items() if part is not None}


def flips_from_arrays(arrays: Mapping[str, np.ndarray]) -> Flips:
    parts = (arrays[name].astype(np.int64, casting="same_kind") for name in ("edges", "features"))
    edges, features = (torch.from_numpy(part if part.size else part.reshape(0, 2)) for part in parts)
    return Flips(edges, features, torch.from_numpy(arrays["values"]) if "values" in arrays else None)


def save_flips(path: Path, flips: Flips, dataset: Dataset, feature_cost: float = 1.0) -> None:
    ties = {"graph": dataset.graph.fingerprint, "split": dataset.split.fingerprint}
    with atomic(path) as file:
        arrays: dict[str, Any] = (
            flips_to_arrays(flips) | ties | {"feature_cost": feature_cost, "format_version": FORMAT_VERSION}
        )
        np.savez_compressed(file, **arrays)


def read_flips(arrays: Mapping[str, np.ndarray], dataset: Dataset) -> tuple[Flips, float]:
    """The flips in an opened file and the cost of a feature flip, if they were made for this data set."""
    if "graph" not in arrays:
        raise InputError("the file does not say which graph and split its flips were made for")
    if arrays["format_version"] > FORMAT_VERSION:
        raise InputError("the file was written by a newer graphsiege")
    if arrays["graph"] != dataset.graph.fingerprint:
        raise InputError("these flips were made for another graph")
    if arrays["split"] != dataset.split.fingerprint:
        raise InputError("these flips were made for another split of this graph; use the same split_seed")
    return flips_from_arrays(arrays), float(arrays["feature_cost"])
