"""Columns of IDs and of categories."""

import unicodedata
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsiege.data.tables.sheet import Sheet, first_true

LetterCase = Literal["ask", "ignore", "keep"]


def _folded(value: str) -> str:
    return (unicodedata.normalize("NFKC", value).rstrip(".") or value).casefold()


def categories(sheet: Sheet, column: int, letter_case: LetterCase) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the sorted distinct values, and those values."""
    text = sheet.text(column)
    values = sorted(text.unique().to_pylist())
    keys = values if letter_case == "keep" else [_folded(value) for value in values]
    spellings: dict[str, str] = {}
    for key, value in zip(keys, values, strict=True):
        first = spellings.setdefault(key, value)
        if first != value and letter_case == "ask":
            raise sheet.error(
                pc.index(text, value).as_py(),
                column,
                f"'{value}' and '{first}' differ only in letter case, width or a full stop.\n"
                "Set dataset.letter_case=ignore if they are the same, or keep if they are not",
            )
    position = {key: index for index, key in enumerate(sorted(spellings, key=lambda key: (key.casefold(), key)))}
    merged = np.array([position[key] for key in keys])
    return merged[np.asarray(pc.index_in(text, pa.array(values)))], [spellings[key] for key in position]


def look_up(sheet: Sheet, column: int, ids: pa.Array, letter_case: LetterCase = "ask") -> np.ndarray:
    """The position in `ids` of each row's ID."""
    text = sheet.text(column)
    found = pc.index_in(*((pc.utf8_lower(text), pc.utf8_lower(ids)) if letter_case == "ignore" else (text, ids)))
    if (row := first_true(found.is_null())) is None:
        return np.asarray(found).astype(np.int64)
    value = text[row].as_py()
    other_case = pc.index(pc.utf8_lower(ids), value.lower()).as_py()
    hint = f", though '{ids[other_case]}' is (see dataset.letter_case)" if other_case >= 0 else ""
    raise sheet.error(
        row, column, f"the ID {value[:80]!r} is not among the nodes{hint}" if value else "the ID is empty"
    )
