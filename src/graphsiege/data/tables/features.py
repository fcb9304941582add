"""From a node table's columns to features, by an encoding that is fitted to them or was stored with a model."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from graphsiege.data.arrays import is_whole
from graphsiege.data.tables.numbers import NumberReader
from graphsiege.data.tables.sheet import Sheet
from graphsiege.data.tables.text import LetterCase, categories, positions
from graphsiege.errors import InputError
from graphsiege.graph.encoding import Column, Encoding

# A column with more distinct words than this, and than half its filled cells, names the nodes and describes nothing.
MANY_WORDS = 20
# Above this many columns, the data check puts neighbours of one kind on one line.
LISTED_COLUMNS = 40
KIND_WORDS = {"binary": "binary", "whole": "whole numbers", "number": "numbers", "category": "categories"}


@dataclass(frozen=True)
class Features:
    encoding: Encoding
    values: list[np.ndarray]
    """For each column, its numbers or the positions of its words. NaN is missing, and -1 a word never seen."""
    notes: list[str]

    def matrix(self) -> sp.csc_array | None:
        """In the order of the file's rows."""
        entries = []
        for column, values in zip(self.encoding.columns, self.values, strict=True):
            first, missing = self.encoding.places[column.name].start, np.isnan(values)
            if column.kind == "category":
                rows = np.flatnonzero(values >= 0)
                entries.append((np.ones(len(rows)), rows, first + values[rows].astype(np.int64)))
            else:
                filled = np.where(missing, column.fill, values) if missing.any() else values
                rows = np.flatnonzero(filled != 0)
                entries.append((filled[rows].astype(np.float64), rows, np.full(len(rows), first)))
            if column.marked:
                rows = np.flatnonzero(missing)
                entries.append((np.ones(len(rows)), rows, np.full(len(rows), self.encoding.marks[column.name])))
        if not entries:
            return None
        data, rows, places = (np.concatenate(part) for part in zip(*entries, strict=True))
        return sp.csc_array((data, (rows, places)), shape=(len(self.values[0]), len(self.encoding.feature_names)))

    def account(self) -> list[str]:
        """Each column with what it became, in the order of the features."""
        if not self.values:
            return ["No features, so each node is described by its ID.", *self.notes]
        encoding = self.encoding
        outcomes = {c.name: _outcome(c, values) for c, values in zip(encoding.columns, self.values, strict=True)}
        runs = [[name] for name in outcomes]
        if len(outcomes) > LISTED_COLUMNS:
            runs = [list(names) for _, names in groupby(outcomes, key=outcomes.__getitem__)]
        lines = [f"{len(encoding.feature_names):,} features, in this order:"]
        for names in runs:
            first, last = encoding.places[names[0]].start, encoding.places[names[-1]].stop - 1
            which = f"'{names[0]}'" if len(names) == 1 else f"'{names[0]}' to '{names[-1]}'"
            lines.append(f"  {_span(first, last)}: {which}, {outcomes[names[0]]}.")
        if marks := list(encoding.marks.values()):
            lines.append(
                f"  {_span(marks[0], marks[-1])}: 1 where a value is missing in {_some(list(encoding.marks))}."
            )
        return lines + self.notes


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first} to {last}"


def _some(words: list[str] | tuple[str, ...]) -> str:
    listed = ", ".join(f"'{word}'" for word in words[:MANY_WORDS])
    return f"{listed}, ..." if len(words) > MANY_WORDS else listed


def _outcome(column: Column, values: np.ndarray) -> str:
    outcome = KIND_WORDS[column.kind]
    if column.kind == "category":
        outcome += f", one feature each for {_some(column.words)}"
    elif column.words:
        outcome += f", 1 for '{column.words[1]}'"
    if missing := np.count_nonzero(np.isnan(values)):
        outcome += f"; {missing:,} missing" + ("" if column.kind == "category" else f", filled with {column.fill:g}")
    if column.kind == "category" and (unseen := np.count_nonzero(values == -1)):
        outcome += f"; {unseen:,} cells hold another word, and set none of them"
    return outcome


def _numeric_column(name: str, values: np.ndarray, words: tuple[str, ...]) -> Column:
    missing = np.isnan(values)
    marked = bool(missing.any())
    present = values[~missing] if marked else values
    if ((present == 0) | (present == 1)).all():
        return Column(name, "binary", words, marked=marked)
    median = float(np.quantile(present, 0.5, method="lower"))
    return Column(name, "whole" if is_whole(present) else "number", fill=median, marked=marked)


def fit_features(
    sheet: Sheet, columns: list[int], categorical: set[int], decimal: str | None, letter_case: LetterCase
) -> Features:
    numbers = NumberReader(sheet, [index for index in columns if index not in categorical], decimal)
    found: dict[str, tuple[Column, np.ndarray]] = {}
    notes = []
    for index in columns:
        name = sheet.names[index] if sheet.names[index] not in found else f"{sheet.names[index]} ({index + 1})"
        values = None if index in categorical else numbers.values(index)
        if values is None:
            text = sheet.text(index)
            filled = np.count_nonzero(np.asarray(pc.not_equal(text, "")))
            if index not in categorical and len(text.unique()) > max(MANY_WORDS, filled / 2):
                notes.append(f"Left out '{name}': its text is nearly unique to each node.")
                continue
            codes, words = categories(sheet, index, text, letter_case)
            values = np.where(codes < 0, np.nan, codes)
            found[name] = Column(name, "category", tuple(words), marked=bool((codes < 0).any())), values
        else:
            found[name] = _numeric_column(name, values, numbers.truth_words.get(index, ())), values
        if np.isnan(values).all():
            notes.append(f"Left out '{name}': it is empty.")
            del found[name]
    return Features(Encoding(tuple(c for c, _ in found.values())), [values for _, values in found.values()], notes)


def encode_features(sheet: Sheet, encoding: Encoding, decimal: str | None, letter_case: LetterCase) -> Features:
    """The columns are found by name, and others are ignored."""
    indices = [sheet.require(column.name, "the model was trained with it") for column in encoding.columns]
    located = list(zip(indices, encoding.columns, strict=True))
    numbers = NumberReader(sheet, [index for index, column in located if column.kind != "category"], decimal)
    found = []
    for index, column in located:
        if column.kind == "category":
            text = sheet.text(index)
            words = pa.array(column.words)
            codes = positions(text, words, "keep")
            if letter_case != "keep":
                codes = np.where(codes < 0, positions(text, words, "ignore"), codes)
            values = np.where(np.asarray(pc.equal(text, "")), np.nan, codes)
        elif (read := numbers.values(index)) is not None:
            values = read
        else:
            raise InputError(f"{sheet.path}: column '{column.name}' holds words, and the model was trained on numbers")
        found.append(values)
    return Features(encoding, found, [])
