"""Columns of IDs and of categories."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphsiege.data.tables.sheet import Sheet, first_true

LetterCase = Literal["ask", "ignore", "keep"]

# How programs write that there is no value, in lower case: Arrow's list, and those of Python, SQL and spreadsheets.
MISSING = {word.casefold() for word in pyarrow.csv.ConvertOptions().null_values}
MISSING |= {"none", "<na>", "\\n", "?", "-", "–", "—", ".", "#div/0!", "#value!", "#ref!", "#num!", "inf", "-inf"}
# Not with three zeros, which may be thousands.
_FLOAT = re.compile(r"-?\d+[.,](00?|0{4,})|-?\d(\.\d+)?[eE]\+?\d\d?")
LARGEST_EXACT_FLOAT = 2**53


def folded(value: str) -> str:
    return (unicodedata.normalize("NFKC", value).rstrip(".") or value).casefold()


def plain_integer(value: str) -> str:
    """`1` for `1.0` and `1.0e+00`, which is what a column of whole numbers turns into once it has held a NaN."""
    if not _FLOAT.fullmatch(value):
        return value
    number = Decimal(value.replace(",", "."))
    return str(int(number)) if abs(number) < LARGEST_EXACT_FLOAT and number % 1 == 0 else value


def rewritten(text: pa.Array, rewrite: Callable[[str], str]) -> pa.Array:
    encoded = text.dictionary_encode()
    return pa.array(map(rewrite, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def categories(sheet: Sheet, column: int, text: pa.Array, letter_case: LetterCase) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the sorted distinct values, or -1 if it is empty, and those values."""
    values = sorted(set(text.unique().to_pylist()) - {""})
    keys = values if letter_case == "keep" else [folded(value) for value in values]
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
    merged = np.array([*(position[key] for key in keys), -1])
    return merged[np.asarray(pc.index_in(text, pa.array([*values, ""])))], [spellings[key] for key in position]


def positions(text: pa.Array, ids: pa.Array, letter_case: LetterCase) -> np.ndarray:
    """Where each value is in `ids`, or -1."""
    if letter_case == "ignore":
        text, ids = pc.utf8_lower(text), pc.utf8_lower(ids)
    found = pc.index_in(text, ids)
    if found.null_count:
        found = pc.coalesce(found, pc.index_in(rewritten(text, plain_integer), rewritten(ids, plain_integer)))
    return np.asarray(found.fill_null(-1)).astype(np.int64)


def look_up(sheet: Sheet, column: int, ids: pa.Array, letter_case: LetterCase = "ask") -> np.ndarray:
    """The position in `ids` of each row's ID."""
    text = sheet.text(column)
    found = positions(text, ids, letter_case)
    if (row := first_true(found < 0)) is None:
        return found
    value = text[row].as_py()
    other_case = pc.index(pc.utf8_lower(ids), value.lower()).as_py()
    hint = f", though '{ids[other_case]}' is (see dataset.letter_case)" if other_case >= 0 else ""
    raise sheet.error(
        row, column, f"the ID {value[:80]!r} is not among the nodes{hint}" if value else "the ID is empty"
    )
