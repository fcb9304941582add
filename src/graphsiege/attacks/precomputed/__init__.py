"""Attacks that were made earlier, or elsewhere."""

from __future__ import annotations

import math
from pathlib import Path
from typing import ClassVar

from pydantic import InstanceOf

from graphsiege.attacks.attacker import Attacker
from graphsiege.attacks.check import checked_apply
from graphsiege.attacks.knowledge import Knowledge
from graphsiege.attacks.precomputed.adjacency import read_adjacency, require_same_split
from graphsiege.attacks.threat import ThreatModel
from graphsiege.data.downloads import default_data_dir, fetch, registry
from graphsiege.errors import ContractError, InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset
from graphsiege.graph.flips import Flips
from graphsiege.graph.perturbations.contract import Perturbation
from graphsiege.numerics.archive import open_npz
from graphsiege.store.flips_file import StoredFlips, read_flips


class Precomputed(Attacker):
    """Returns what its file holds, which is also its budget."""

    takes_budget: ClassVar[bool] = False
    searches: ClassVar[bool] = False
    follows_direction: ClassVar[bool] = True

    path: Path
    """A `flips.npz`, an adjacency saved by `scipy.sparse.save_npz`, or the name of a public poisoned graph."""

    @property
    def threat(self) -> ThreatModel:
        """What its maker knew is not known here."""
        return ThreatModel(split=True, changes_features=True, any_values=True)

    def loaded(self, dataset: Dataset, data_dir: Path | None) -> Attacker:
        path, data_dir = self.path.expanduser(), data_dir or default_data_dir()
        if not path.exists() and str(path) in registry():
            path = fetch(str(path), data_dir)
        with open_npz(path) as arrays:
            stored = read_adjacency(path, dataset, data_dir) if "format" in arrays else read_flips(arrays, dataset)
        try:
            checked_apply(dataset, stored.perturbation)
        except ContractError as error:
            raise InputError(f"{path}: {error}") from None
        return _Loaded(path=path, stored=stored)

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Perturbation:
        raise ContractError("a precomputed attack must be `loaded` for its data set first")


class _Loaded(Precomputed):
    stored: InstanceOf[StoredFlips]

    @property
    def feature_cost(self) -> float:
        return self.stored.feature_cost

    @property
    def own_targets(self) -> tuple[int, ...] | None:
        return self.stored.targets

    def budget(self, rate: float, dataset: Dataset) -> int:
        return math.ceil(self.stored.perturbation.cost(self.feature_cost))

    def attack(self, knowledge: Knowledge, budget: int, constraints: Constraints, seed: int) -> Perturbation:
        flips = self.stored.perturbation
        if isinstance(flips, Flips) and flips.origin is None and not knowledge.goal.specific:
            require_same_split(flips.edges, knowledge.graph.to("cpu"), knowledge.train.cpu())
        return flips
