"""The labels and the split in a node table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsiege.data.given_splits import PART_WORDS, Parts, find_parts, part_names
from graphsiege.data.tables.numbers import NumberReader
from graphsiege.data.tables.sheet import Sheet
from graphsiege.data.tables.text import MISSING, LetterCase, categories, plain_integer, rewritten
from graphsiege.errors import InputError
from graphsiege.graph.dataset import UNLABELLED

NO_LABEL = MISSING | {"unlabelled", "unlabeled"}
# Beside labels in words, these may be a class: North America, no severity, a kind that is not known.
IN_DOUBT = {"na", "none", "null", "unknown", "missing", "-"}
_INTEGER = re.compile(r"-?\d+")


@dataclass(frozen=True)
class Labels:
    classes: np.ndarray
    names: list[str]
    """Numbers are in the order of their size, as a model's outputs are."""
    strata: np.ndarray
    """The classes in the order of their text, on which a drawn split depends."""


def read_labels(
    sheet: Sheet, column: int, letter_case: LetterCase, unlabelled: Sequence[str | int], classes: Sequence[str | int]
) -> Labels:
    text = rewritten(sheet.text(column), plain_integer)
    dropped, kept = ({plain_integer(str(value)) for value in values} for values in (unlabelled, classes))
    values = set(text.unique().to_pylist()) - dropped - {""}
    real = {value for value in values if value.casefold() not in NO_LABEL | IN_DOUBT}
    are_numbers = all(map(_INTEGER.fullmatch, real))
    doubtful = {value for value in values if value.casefold() in IN_DOUBT and not are_numbers}
    negative = {value for value in real if value.startswith("-") and _INTEGER.fullmatch(value)}
    # -1 and 1 alone are two classes.
    if len(negative) == 1 and len(real) > 2:
        doubtful |= negative
    if undecided := sorted(doubtful - kept):
        value = undecided[0]
        raise sheet.error(
            pc.index(text, value).as_py(),
            column,
            f"'{value}' may be a class, or mean that the node has no label.\n"
            f"Set dataset.unlabelled=['{value}'] if it is no label, or dataset.classes=['{value}'] if it is a class",
        )
    is_class = real | (kept & values)
    strata, names = categories(sheet, column, rewritten(text, lambda v: v if v in is_class else ""), letter_case)
    if len(names) < 2 or len(names) > max(2, (strata >= 0).sum() / 2):
        raise InputError(
            f"{sheet.path}, column '{sheet.names[column]}': {len(names)} distinct labels on "
            f"{(strata >= 0).sum()} nodes; classification needs two classes or more, with several nodes each"
        )
    ordered = sorted(names, key=int) if all(map(_INTEGER.fullmatch, names)) else names
    number = {name: place for place, name in enumerate(ordered)}
    return Labels(np.array([*map(number.get, names), UNLABELLED])[strata], ordered, strata)


def split_columns(sheet: Sheet, columns: list[int]) -> tuple[list[int], list[int]]:
    """Those that name each node's part, whatever they are called, and those that are masks."""
    worded = [index for index in columns if sheet.names[index].casefold() == "split" or _names_parts(sheet, index)]
    worded.sort(key=lambda index: sheet.names[index].casefold() != "split")
    mask_names = part_names(_unnumbered(sheet.names[index]) for index in columns)
    named = [index for index in columns if _unnumbered(sheet.names[index]) in mask_names and index not in worded]
    numbers = NumberReader(sheet, named, ".")
    return worded, [index for index in named if _is_mask(numbers.values(index))]


def _unnumbered(name: str) -> str:
    """`train_mask` for `train_mask_3` and `train_mask[3]`, which belong to one of several splits."""
    return re.sub(r"[\W_]*\d+\]?$", "", name)


def _names_parts(sheet: Sheet, column: int) -> bool:
    if pa.types.is_nested(sheet.columns[column].type):
        return False

    def words(count: int | None) -> set[str]:
        cells = sheet.columns[column][:count].unique().to_pylist()
        return {str(cell).strip().casefold() for cell in cells} - NO_LABEL

    # The first rows rule out nearly every column.
    return words(8) <= PART_WORDS.keys() and {0, 2} <= set(map(PART_WORDS.get, words(None))) <= {0, 1, 2}


def _is_mask(values: np.ndarray | None) -> bool:
    return values is not None and bool(np.isin(np.nan_to_num(values), (0, 1)).all())


def read_parts(sheet: Sheet, worded: list[int], masks: list[int], split_index: int) -> Parts | None:
    """Rows of the file. Several worded columns are several splits, of which `split` is the first."""
    if not worded:
        numbers = NumberReader(sheet, masks, ".")
        splits: dict[str, list[np.ndarray]] = {}
        for index in masks:
            splits.setdefault(_unnumbered(sheet.names[index]), []).append(np.asarray(numbers.values(index)) == 1)
        return find_parts(splits, len(sheet.row_numbers), split_index)
    if split_index >= len(worded):
        raise InputError(f"dataset.split_index={split_index}, but {sheet.path} has {len(worded)} split column(s)")
    column = worded[split_index]
    codes, words = categories(sheet, column, sheet.text(column), "ignore")
    for code, word in enumerate(words):
        if word.casefold() not in (*PART_WORDS, *NO_LABEL):
            raise sheet.error(int((codes == code).argmax()), column, f"'{word}' is not train, val, test or empty")
    parts = np.array([*(PART_WORDS.get(word.casefold(), -1) for word in words), -1])[codes]
    if (parts < 0).all():
        return None
    return Parts(*(np.flatnonzero(parts == part) if part in parts else None for part in range(3)))
