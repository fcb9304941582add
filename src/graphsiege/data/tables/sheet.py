"""One table, as columns whose rows keep the numbers that a spreadsheet shows."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsiege.errors import InputError

# Exports put an apostrophe before text that a spreadsheet would run, and so hold no bare formula.
_GUARDED = r"^'\s*('*[=+\-@])"
_BARE_FORMULA = r"^([=@]|[+-]\D)"
# How pandas stores a row index that has no name.
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")


def column_name(cell: str) -> str:
    return "" if _UNNAMED.fullmatch(cell) else cell.strip()


@dataclass(frozen=True)
class Sheet:
    path: Path
    names: list[str]
    """Empty if the file has no header. A row index, as pandas and R write it, has an empty name."""
    columns: list[pa.Array]
    row_numbers: np.ndarray
    delimiter: str = ""

    def find(self, name: str) -> int | None:
        """The column of that name, in any letter case."""
        found = [index for index, own in enumerate(self.names) if own.casefold() == name.casefold()]
        found = [index for index in found if self.names[index] == name] or found
        if len(found) > 1:
            raise InputError(f"{self.path}: {len(found)} columns are named '{name}'")
        return found[0] if found else None

    def require(self, name: str | int, setting: str) -> int:
        """By name, or else by number from 1."""
        if (index := self.find(str(name))) is not None:
            return index
        if isinstance(name, int) and 1 <= name <= len(self.columns):
            return name - 1
        raise InputError(f"{self.path} has no column '{name}' ({setting}); its columns are {self.listing()}")

    def require_all(self, names: tuple[str | int, ...], setting: str) -> set[int]:
        """The name of a column of lists stands for all of their elements."""
        found: set[int] = set()
        for name in names:
            elements = [index for index, own in enumerate(self.names) if own.startswith(f"{name}[")]
            found.update(elements or [self.require(name, setting)])
        return found

    def title(self, column: int) -> str:
        return f"'{self.names[column]}'" if self.names and self.names[column] else str(column + 1)

    def listing(self) -> str:
        titles = ", ".join(map(self.title, range(min(8, len(self.columns)))))
        return f"{titles}, ..." if len(self.columns) > 8 else titles

    def text(self, column: int) -> pa.Array:
        try:
            text = pc.utf8_trim_whitespace(self.columns[column].cast(pa.string()).fill_null(""))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise InputError(
                f"{self.path}: column {self.title(column)} holds {self.columns[column].type}, not numbers, text or "
                "equally long lists of numbers. dataset.ignore leaves it out"
            ) from None
        if (
            pc.any(pc.starts_with(text, "'")).as_py()
            and not pc.any(pc.match_substring_regex(text, _BARE_FORMULA)).as_py()
        ):
            text = pc.replace_substring_regex(text, _GUARDED, r"\1")
        if pc.all(pc.string_is_ascii(text)).as_py():
            return text
        # An accent may be stored with its letter or after it, and two files need not agree.
        encoded = text.dictionary_encode()
        composed = [unicodedata.normalize("NFC", word) for word in encoded.dictionary.to_pylist()]
        return pa.array(composed).take(encoded.indices)

    def is_empty(self, column: int) -> bool:
        return not pc.any(pc.not_equal(self.text(column), "")).as_py()

    def error(self, row: int, column: int, problem: str) -> InputError:
        return InputError(f"{self.path}, row {self.row_numbers[row]}, column {self.title(column)}: {problem}")


def first_true(mask: Any) -> int | None:
    flags = np.asarray(mask)
    return int(flags.argmax()) if flags.any() else None
