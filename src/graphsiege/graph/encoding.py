"""How the columns of a user's node table became features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

Kind = Literal["binary", "whole", "number", "category"]


@dataclass(frozen=True)
class Column:
    """A category becomes one feature for each of its words, and any other column becomes one feature."""

    name: str
    kind: Kind
    words: tuple[str, ...] = ()
    """A category's values, or how a binary column writes 0 and 1 if it does so in words."""
    fill: float = 0.0
    """What stands for a missing number. A missing category has none of its features set."""
    marked: bool = False
    """Whether a further feature says where the value is missing."""

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={word}" for word in self.words] if self.kind == "category" else [self.name]


@dataclass(frozen=True)
class Encoding:
    """The features are those of each column in turn, followed by the marks for missing values."""

    columns: tuple[Column, ...]

    @cached_property
    def feature_names(self) -> list[str]:
        own = [name for column in self.columns for name in column.feature_names]
        return own + [f"{column.name} is missing" for column in self.columns if column.marked]

    @cached_property
    def places(self) -> dict[str, range]:
        """The features of each column, without its mark."""
        places, start = {}, 0
        for column in self.columns:
            places[column.name] = range(start, start + len(column.feature_names))
            start = places[column.name].stop
        return places

    @cached_property
    def marks(self) -> dict[str, int]:
        """The feature that is 1 where a column is missing, for the columns that have one."""
        marked = [column.name for column in self.columns if column.marked]
        return {name: place for place, name in enumerate(marked, start=len(self.feature_names) - len(marked))}

    def features_of(self, *kinds: Kind) -> list[int]:
        return [place for column in self.columns if column.kind in kinds for place in self.places[column.name]]

    @cached_property
    def one_hot_groups(self) -> list[list[int]]:
        """For each category, the features of which a node has exactly one set: its words and its mark."""
        groups = {column.name: list(self.places[column.name]) for column in self.columns if column.kind == "category"}
        return [[*group, self.marks[name]] if name in self.marks else group for name, group in groups.items()]

    def decode(self, row: Sequence[float]) -> dict[str, str | int | float]:
        """One node's features as cells of the user's table. A missing value is an empty cell."""
        cells: dict[str, str | int | float] = {}
        for column in self.columns:
            values = [float(row[place]) for place in self.places[column.name]]
            missing = column.marked and row[self.marks[column.name]] == 1
            cells[column.name] = "" if missing else _cell(column, values)
        return cells

    def to_dict(self) -> dict[str, Any]:
        return {"columns": [asdict(column) | {"words": list(column.words)} for column in self.columns]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Encoding:
        return cls(tuple(Column(**column | {"words": tuple(column["words"])}) for column in stored["columns"]))


def _cell(column: Column, values: list[float]) -> str | int | float:
    if column.kind == "category":
        return column.words[int(np.argmax(values))] if any(values) else ""
    [value] = values
    if column.words and value in (0, 1):
        return column.words[int(value)]
    if column.kind != "number" and value.is_integer():
        return int(value)
    # The shortest decimal that gives this single-precision number: 489.77, not 489.7699890136719.
    return float(str(np.float32(value)))


@dataclass(frozen=True, eq=False)
class NodeTable:
    """The features as the file held them: in double precision, and in the order of its rows."""

    values: sp.csc_array | None
    rows: np.ndarray
    """Each node's row."""
