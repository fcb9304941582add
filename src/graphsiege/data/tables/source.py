"""The `csv` data set."""

from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from graphsiege.data.check import checked_dataset
from graphsiege.data.source import Source
from graphsiege.data.tables.features import read_features
from graphsiege.data.tables.references import read_references
from graphsiege.data.tables.sheet import Head, Sheet, first_true, read_sheet
from graphsiege.data.tables.text import LetterCase, categories
from graphsiege.errors import InputError
from graphsiege.graph.dataset import UNLABELLED, Dataset
from graphsiege.numerics.sparse import SparseMatrix

PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2}
NO_PART = ("", "none", "unlabelled", "unlabeled")
LOOKS_MISSING = {"na", "n/a", "nan", "null", "none", "unknown", "?", "-", "-1"}


class Tables(Source):
    """An edge table and a node table. Every node is kept, and nodes are numbered in the order of their IDs."""

    edges: Path
    nodes: Path
    source_column: str | None = None
    target_column: str | None = None
    id_column: str = "id"
    label_column: str = "label"
    split_column: str | None = None
    """None: `split`, if there is such a column."""
    categorical: tuple[str, ...] = ()
    """Columns of numbers that are categories, such as postcodes."""
    ignore: tuple[str, ...] = ()
    unlabelled: tuple[str | int, ...] = ()
    """Labels that mean that there is none, beside an empty cell."""
    decimal: Literal["point", "comma"] | None = None
    letter_case: LetterCase = "ask"
    scale: bool = True

    def read(self, data_dir: Path) -> Dataset:
        sheet = read_sheet(self.nodes, self._locate_header)
        id_column = sheet.require(self.id_column, "dataset.id_column")
        label_column = sheet.require(self.label_column, "dataset.label_column")
        split_column = (
            sheet.require(self.split_column, "dataset.split_column") if self.split_column else sheet.find("split")
        )
        ids, order = self._sorted_ids(sheet, id_column)
        labels, class_names = self._labels(sheet, label_column)

        taken = {
            id_column,
            label_column,
            split_column,
            *(sheet.require(name, "dataset.ignore") for name in self.ignore),
        }
        columns, notes = _feature_columns(sheet, taken)
        categorical = {sheet.require(name, "dataset.categorical") for name in self.categorical}
        decimal = self.decimal and {"point": ".", "comma": ","}[self.decimal]
        features = read_features(sheet, columns, categorical, decimal, self.letter_case, self.scale)
        x = features.matrix(self.scale)
        notes += features.notes(self.scale)
        notes += [
            f"'{name}' is read as a class. If it means that the label is unknown, list it in dataset.unlabelled."
            for name in class_names
            if name.casefold() in LOOKS_MISSING
        ]

        ends = [self.source_column, self.target_column]
        pairs, edge_sheet, used = read_references(self.edges, ids, 2, ends, self.letter_case)
        if not edge_sheet.names:
            notes.append("The edge table has no header, so its first row is an edge.")
        if len(edge_sheet.columns) > 2:
            read = " and ".join(f"'{edge_sheet.names[c]}'" if edge_sheet.names else str(c + 1) for c in used)
            notes.append(f"Edges are read from the columns {read}. The others, weights included, are not used.")
        parts = None if split_column is None else _parts(sheet, split_column)[order]
        return checked_dataset(
            torch.from_numpy(pairs),
            None if x is None else SparseMatrix.from_scipy(x[order]),
            torch.from_numpy(labels[order]),
            None if parts is None else [torch.from_numpy(np.flatnonzero(parts == part)) for part in range(3)],
            notes,
            node_ids=ids.to_pylist(),
            class_names=class_names,
            feature_names=features.names or None,
        )

    def _locate_header(self, head: Head) -> tuple[int, int]:
        """The first row that names the ID and label columns, or one of them, or else is the widest."""
        wanted = {self.id_column.casefold(), self.label_column.casefold()}
        scores = [(len(wanted & {cell.casefold() for cell in row}), sum(map(bool, row))) for row in head]
        best = next((index for index, score in enumerate(scores) if score[0] == 2), scores.index(max(scores)))
        return best, best + 1

    def _sorted_ids(self, sheet: Sheet, column: int) -> tuple[pa.Array, np.ndarray]:
        text = sheet.text(column)
        if (row := first_true(pc.equal(text, ""))) is not None:
            raise sheet.error(row, column, "the ID is empty")
        keys = pc.utf8_lower(text) if self.letter_case == "ignore" else text
        order = np.asarray(pc.sort_indices(keys))
        ranked = keys.take(order)
        if (place := first_true(pc.equal(ranked[1:], ranked[:-1]))) is not None:
            first, again = order[place : place + 2]
            raise sheet.error(again, column, f"the ID '{text[again]}' is already in row {sheet.row_numbers[first]}")
        order = np.asarray(pc.sort_indices(text)).astype(np.int64)
        return text.take(order), order

    def _labels(self, sheet: Sheet, column: int) -> tuple[np.ndarray, list[str]]:
        codes, words = categories(sheet, column, self.letter_case)
        is_class = np.array([word not in ("", *map(str, self.unlabelled)) for word in words])
        names = [word for word, real in zip(words, is_class, strict=True) if real]
        labels = np.where(is_class, is_class.cumsum() - 1, UNLABELLED)[codes]
        if len(names) < 2 or len(names) > max(2, (labels >= 0).sum() / 2):
            raise InputError(
                f"{sheet.path}, column '{sheet.names[column]}': {len(names)} distinct labels on "
                f"{(labels >= 0).sum()} nodes; classification needs two classes or more, with several nodes each"
            )
        return labels, names


def _feature_columns(sheet: Sheet, taken: set[int | None]) -> tuple[list[int], list[str]]:
    columns, notes = [], []
    for index, name in enumerate(sheet.names):
        if name and not name.startswith("Unnamed: "):
            columns += [index] * (index not in taken)
        elif pc.any(pc.not_equal(sheet.text(index), "")).as_py():
            notes.append(f"Left out column {index + 1} of the node table, which has no name.")
    return columns, notes


def _parts(sheet: Sheet, column: int) -> np.ndarray:
    codes, words = categories(sheet, column, "ignore")
    for code, word in enumerate(words):
        if word.casefold() not in (*PARTS, *NO_PART):
            raise sheet.error(int((codes == code).argmax()), column, f"'{word}' is not train, val, test or empty")
    return np.array([PARTS.get(word.casefold(), -1) for word in words])[codes]
