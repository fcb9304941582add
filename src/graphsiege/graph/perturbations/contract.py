"""The contract of a perturbation."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from typing import NamedTuple, Self

import torch
from torch import Tensor

from graphsiege.errors import ContractError, InputError
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.dataset import Dataset


class Origin(NamedTuple):
    """The hashes of the graph and the split that a perturbation was made for."""

    graph: str
    split: str

    @classmethod
    def of(cls, dataset: Dataset) -> Origin:
        return cls(dataset.graph.fingerprint, dataset.split.fingerprint)

    def require(self, dataset: Dataset) -> None:
        if self.graph != dataset.graph.fingerprint:
            raise InputError("these flips were made for another graph")
        if self.split != dataset.split.fingerprint:
            raise InputError("these flips were made for another split of this graph; use the split that they attacked")


class Listing(NamedTuple):
    """The content of a CSV file."""

    header: Sequence[str]
    rows: Iterable[Iterable[object]]


@dataclass(frozen=True, eq=False)
class Perturbation(ABC):
    """What an attacker returns. A kind is a frozen dataclass of tensors, which are stored under their names."""

    origin: Origin | None = field(default=None, kw_only=True)
    """Filled in once the perturbation has been checked."""

    @abstractmethod
    def cost(self, feature_cost: float = 1.0) -> Fraction | int:
        """How much of the budget it spends."""

    @abstractmethod
    def check(self, dataset: Dataset, constraints: Constraints) -> None:
        """Calls `require` on all that makes it well-formed and allowed."""

    @abstractmethod
    def applied_to(self, dataset: Dataset) -> Dataset:
        """A changed copy. The real nodes keep their numbers."""

    def listings(self, dataset: Dataset) -> dict[str, Listing]:
        """The changes under the user's IDs and in the user's units, by the name of the CSV file that they go into."""
        return {}

    def tensors(self) -> dict[str, Tensor]:
        values = {part.name: getattr(self, part.name) for part in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, Tensor)}

    def to(self, device: torch.device | str) -> Self:
        moved: dict = {name: tensor.to(device) for name, tensor in self.tensors().items()}
        return replace(self, **moved)


def require(condition: Tensor | bool, problem: str) -> None:
    if not condition:
        raise ContractError(f"the attack is not valid: {problem}")


def require_pairs(pairs: Tensor) -> None:
    require(pairs.dtype == torch.long and pairs.shape[1:] == (2,), "its pairs must be [k, 2] int64 tensors")


def distinct(keys: Tensor) -> bool:
    return len(keys.unique()) == len(keys)
