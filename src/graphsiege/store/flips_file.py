"""`flips.npz`: a perturbation of any kind, tied to the graph and split that it was made for."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from graphsiege.errors import InputError
from graphsiege.graph import perturbations
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.graph.perturbations.contract import Origin, Perturbation
from graphsiege.store.atomic import atomic
from graphsiege.store.version_1 import scaled_graph

FLIPS_FILE = "flips.npz"
FORMAT_VERSION = 1
# What a file or a cache entry holds beside the perturbation itself.
OTHER_ARRAYS = {"graph", "split", "feature_cost", "format_version", "targets", "kind", "about", "key"}
NUMBERED_NODES = ("edges", "features", "labels")


@dataclass(frozen=True, eq=False)
class StoredFlips:
    perturbation: Perturbation
    feature_cost: float = 1.0
    targets: tuple[int, ...] | None = None
    """The nodes that a targeted attack was made for."""


def _subclasses(kind: Any) -> Iterator[type[Perturbation]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _kinds() -> list[type[Perturbation]]:
    """Ours, and those of any code that has been imported. A file never makes us import anything."""
    for module in pkgutil.iter_modules(perturbations.__path__):
        importlib.import_module(f"{perturbations.__name__}.{module.name}")
    return [kind for kind in _subclasses(Perturbation) if not inspect.isabstract(kind)]


def _holds(kind: type[Perturbation], filled: set[str], present: set[str]) -> bool:
    needed = {part.name for part in fields(kind) if part.default is MISSING and part.default_factory is MISSING}
    return filled <= {part.name for part in fields(kind)} and needed <= present


def to_arrays(perturbation: Perturbation) -> dict[str, Any]:
    """`edges` and `features` are there for every kind, since readers rely on them."""
    tensors = Flips().tensors() | perturbation.tensors()
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()} | {"kind": type(perturbation).__name__}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Perturbation:
    """Of the kind that the arrays name, or else the first that has a place for each of them."""
    present = set(arrays) - OTHER_ARRAYS
    filled = {name for name in present if arrays[name].size}
    kinds = [kind for kind in _kinds() if _holds(kind, filled, present)]
    if "kind" in arrays:
        kinds = [kind for kind in reversed(kinds) if kind.__name__ == arrays["kind"]]
    if not kinds:
        raise InputError(f"no known kind of perturbation has the arrays {', '.join(sorted(filled))}")
    tensors: dict[str, Any] = {}
    for name in present & {part.name for part in fields(kinds[0])}:
        array = arrays[name]
        if name in NUMBERED_NODES:
            array = array.astype(np.int64, casting="same_kind") if array.size else np.empty((0, 2), np.int64)
        tensors[name] = torch.from_numpy(array)
    return kinds[0](**tensors)


def save_flips(path: Path, flips: StoredFlips, dataset: Dataset) -> None:
    arrays = to_arrays(flips.perturbation) | Origin.of(dataset)._asdict()
    arrays |= {"feature_cost": flips.feature_cost, "format_version": FORMAT_VERSION}
    if flips.targets:
        arrays["targets"] = np.array(flips.targets)
    with atomic(path) as file:
        np.savez_compressed(file, **arrays)


def read_flips(arrays: Mapping[str, np.ndarray], dataset: Dataset) -> StoredFlips:
    """What an opened file holds, if it was made for this data set."""
    if "graph" not in arrays:
        raise InputError("the file does not say which graph and split its flips were made for")
    if arrays["format_version"] > FORMAT_VERSION:
        raise InputError("the file was written by a newer graphsiege")
    origin = Origin(str(arrays["graph"]), str(arrays["split"]))
    if origin.graph != dataset.graph.fingerprint and (scaled := scaled_graph(dataset, origin.graph)):
        origin, arrays = origin._replace(graph=dataset.graph.fingerprint), scaled.converted(arrays)
    origin.require(dataset)
    targets = tuple(arrays["targets"].tolist()) if "targets" in arrays else None
    return StoredFlips(replace(from_arrays(arrays), origin=origin), float(arrays["feature_cost"]), targets)
