"""The `csv` data set."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
import torch

from graphsiege.data.check import checked, graph_from_file
from graphsiege.data.given_splits import Parts
from graphsiege.data.reading import Reading
from graphsiege.data.source import Source
from graphsiege.data.tables.delimited import Head
from graphsiege.data.tables.features import encode_features, fit_features
from graphsiege.data.tables.files import read_sheet
from graphsiege.data.tables.labels import read_labels, read_parts, split_columns
from graphsiege.data.tables.leaks import leaking_columns
from graphsiege.data.tables.numbers import NumberReader
from graphsiege.data.tables.references import ColumnName, read_edges
from graphsiege.data.tables.sheet import Sheet, first_true
from graphsiege.data.tables.text import LetterCase, positions
from graphsiege.errors import InputError
from graphsiege.graph.edge_list import EdgeList
from graphsiege.graph.encoding import Column, Encoding, NodeTable
from graphsiege.graph.graph import Graph
from graphsiege.numerics.sparse import SparseMatrix
from graphsiege.progress import progress

DECIMAL_MARKS = {"point": ".", "comma": ",", None: None}
TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class UnlabelledGraph:
    graph: Graph
    node_ids: list[str]
    rows: np.ndarray
    """Each node's row in the node table."""
    notes: list[str]


class Tables(Source):
    """An edge table and a node table. Every node is kept, and nodes are numbered in the order of their IDs."""

    edges: Path
    nodes: Path
    source_column: ColumnName = None
    target_column: ColumnName = None
    weight_column: ColumnName = None
    directed: bool = False
    header: bool | None = None
    """Whether the edge table has one. None: as its first rows show."""
    id_column: str = "id"
    label_column: str = "label"
    split_column: str | None = None
    """None: a column of train, val and test, or masks such as `train_mask`, if there are any."""
    categorical: tuple[str | int, ...] = ()
    """Columns of numbers that are categories, such as postcodes."""
    ignore: tuple[str | int, ...] = ()
    keep: tuple[str | int, ...] = ()
    """Columns that are real features although they give the label away."""
    unlabelled: tuple[str | int, ...] = ()
    """Labels that mean that there is none, beside an empty cell."""
    classes: tuple[str | int, ...] = ()
    """Labels that are classes although they look like none, such as NA or -1."""
    decimal: Literal["point", "comma"] | None = None
    letter_case: LetterCase = "ask"

    def read(self, data_dir: Path) -> Reading:
        with progress("Reading the tables", total=4, unit="step") as bar:
            return self._read(bar.update)

    def _read(self, step_done: Callable[[], Any]) -> Reading:
        sheet, id_column, ids, rows = self._read_nodes()
        step_done()
        label_column = sheet.require(self.label_column, "dataset.label_column")
        labels = read_labels(sheet, label_column, self.letter_case, self.unlabelled, self.classes)
        columns, notes = _feature_columns(
            sheet, {id_column, label_column, *sheet.require_all(self.ignore, "dataset.ignore")}
        )

        worded, masks = split_columns(sheet, columns)
        if self.split_column:
            chosen = sheet.require(self.split_column, "dataset.split_column")
            worded = [chosen, *(index for index in worded if index != chosen)]
        parts = read_parts(sheet, worded, masks, self.own_split_index)
        if splits := [*worded, *masks]:
            notes.append(f"Split columns, which are no features: {', '.join(map(sheet.title, splits))}.")

        columns = [index for index in columns if index not in splits]
        categorical = sheet.require_all(self.categorical, "dataset.categorical")
        features = fit_features(sheet, columns, categorical, DECIMAL_MARKS[self.decimal], self.letter_case)
        self._refuse_leaks(sheet, leaking_columns(features, labels.classes))
        table, encoding = features.matrix(), features.encoding
        step_done()

        graph, edges, edge_notes = self._read_graph(ids, table, rows)
        step_done()
        details = {
            "node_ids": ids.to_pylist(),
            "class_names": labels.names,
            "feature_names": encoding.feature_names or None,
            "fixed_features": [*encoding.features_of("category"), *encoding.marks.values()],
            "encoding": encoding,
            "table": NodeTable(table, rows),
        }
        classes, strata = torch.from_numpy(labels.classes[rows]), torch.from_numpy(labels.strata[rows])
        reading = Reading(graph, classes, parts and parts.renumbered(np.argsort(rows)), details=details, strata=strata)
        return checked(reading, edges, [*edge_notes, *features.account(), *notes])

    def read_with(self, encoding: Encoding | None) -> UnlabelledGraph:
        """The graph as a model that was trained with `encoding` needs it. Labels and other columns are not read.

        For a model that was not trained from tables, the features are the numbers in all other columns, in their order.
        """
        sheet, id_column, ids, rows = self._read_nodes()
        if encoding is None:
            columns, _ = _feature_columns(sheet, {id_column})
            worded, masks = split_columns(sheet, columns)
            names = [sheet.names[index] for index in columns if index not in (*worded, *masks)]
            names = [name for name in names if name.casefold() != self.label_column.casefold()]
            encoding = Encoding(tuple(Column(name, "number") for name in names))
        features = encode_features(sheet, encoding, DECIMAL_MARKS[self.decimal], self.letter_case)
        graph, _, notes = self._read_graph(ids, features.matrix(), rows)
        return UnlabelledGraph(graph, ids.to_pylist(), rows, [*notes, *features.account()])

    def parts_in(self, arrays: dict[str, Any], reading: Reading) -> Parts:
        """A split file lists IDs. Masks, and numbers that are no IDs, stand for rows of the node table."""
        ids = pa.array(reading.details["node_ids"])
        listed = {name: np.asarray(array, dtype=object) for name, array in arrays.items()}
        cells = pa.array([str(cell) for array in listed.values() for cell in array.flat], pa.string())
        nodes = positions(cells, ids, self.letter_case)
        is_mask = any(array.size >= len(ids) and set(array.flat) <= {0, 1} for array in listed.values())
        if (nodes >= 0).all() and not is_mask:
            pieces = np.split(nodes, np.cumsum([array.size for array in listed.values()]))
            found = {name: piece.reshape(listed[name].shape) for name, piece in zip(listed, pieces, strict=False)}
            return super().parts_in(found, reading)
        if any(isinstance(cell, str) for array in listed.values() for cell in array.flat):
            raise InputError(f"the ID '{cells[int(nodes.argmin())]}' is not among the nodes")
        return super().parts_in(arrays, reading).renumbered(np.argsort(reading.details["table"].rows))

    def _read_nodes(self) -> tuple[Sheet, int, pa.Array, np.ndarray]:
        """The node table, its column of IDs, the sorted IDs, and the row of each."""
        sheet = read_sheet(self.nodes, "node", self._locate_header)
        column = sheet.require(self.id_column, "dataset.id_column")
        text = sheet.text(column)
        if (row := first_true(pc.equal(text, ""))) is not None:
            raise sheet.error(row, column, "the ID is empty")
        _refuse_footer(sheet, column, text[-1].as_py())
        keys = pc.utf8_lower(text) if self.letter_case == "ignore" else text
        order = np.asarray(pc.sort_indices(keys))
        ranked = keys.take(order)
        if (place := first_true(pc.equal(ranked[1:], ranked[:-1]))) is not None:
            first, again = order[place : place + 2]
            raise sheet.error(again, column, f"the ID '{text[again]}' is already in row {sheet.row_numbers[first]}")
        rows = np.asarray(pc.sort_indices(text)).astype(np.int64)
        return sheet, column, text.take(rows), rows

    def _locate_header(self, head: Head) -> tuple[int, int]:
        """The first row that names the ID and label columns, or one of them, or else is the widest."""
        wanted = {self.id_column.casefold(), self.label_column.casefold()}
        scores = [(len(wanted & {cell.casefold() for cell in row}), sum(map(bool, row))) for row in head]
        best = next((index for index, score in enumerate(scores) if score[0] == 2), scores.index(max(scores)))
        return best, best + 1

    def _refuse_leaks(self, sheet: Sheet, leaking: list[str]) -> None:
        kept = {sheet.names[index] for index in sheet.require_all(self.keep, "dataset.keep")}
        if names := [name for name in leaking if name not in kept]:
            listed = ",".join(f"'{name}'" for name in names)
            raise InputError(
                f"{sheet.path}: the label can be read from {listed}, so a model would need no graph and look robust.\n"
                f"Set dataset.ignore=[{listed}], or dataset.keep=[{listed}] if it is known before the label is"
            )

    def _read_graph(
        self, ids: pa.Array, table: sp.csc_array | None, rows: np.ndarray
    ) -> tuple[Graph, EdgeList, list[str]]:
        ends = (self.source_column, self.target_column)
        read = read_edges(
            self.edges, ids, ends, weight=self.weight_column, header=self.header, letter_case=self.letter_case
        )
        sheet, weights = read.sheet, None
        roles = {read.columns[0]: "the source", read.columns[1]: "the target"}
        if self.weight_column is not None:
            column = sheet.require(self.weight_column, "dataset.weight_column")
            weights = _weights(sheet, column, DECIMAL_MARKS[self.decimal])
            roles[column] = "the weight"
        uses = (f"{sheet.title(index)} is {roles.get(index, 'not used')}" for index in range(len(sheet.columns)))
        notes = [f"Edge columns: {', '.join(uses)}."]
        if not sheet.names:
            notes.append("The edge table has no header, so its first row is an edge.")
        edges = EdgeList(torch.from_numpy(read.nodes.T.copy()), weights)
        x = None if table is None else SparseMatrix.from_scipy(table.tocsr()[rows])
        return graph_from_file(edges, len(ids), x, directed=self.directed, keep_weights=True), edges, notes


def _refuse_footer(sheet: Sheet, id_column: int, last_id: str) -> None:
    """Since cells may be empty, a line of totals or a closing remark would pass for a node."""
    filled = sum(column[-1].as_py() not in ("", None) for column in sheet.columns)
    is_total = last_id.casefold().rstrip(":") in TOTALS and filled < len(sheet.columns)
    is_remark = filled == 1 and len(sheet.columns) > 2 and (" " in last_id or not any(map(str.isalnum, last_id)))
    if is_total or is_remark:
        raise sheet.error(-1, id_column, f"'{last_id}' looks like a footer. Delete it, or move it up if it is a node")


def _weights(sheet: Sheet, column: int, decimal: str | None) -> torch.Tensor:
    values = NumberReader(sheet, [column], decimal).values(column)
    if values is None or np.isnan(values).any():
        raise sheet.error(0 if values is None else int(np.isnan(values).argmax()), column, "the weight is no number")
    return torch.from_numpy(values.astype(np.float32))


def _feature_columns(sheet: Sheet, taken: set[int]) -> tuple[list[int], list[str]]:
    columns, notes = [], []
    for index, name in enumerate(sheet.names):
        if name and index not in taken:
            columns.append(index)
        elif not name and not sheet.is_empty(index):
            notes.append(f"Left out column {index + 1} of the node table, which has no name.")
    return columns, notes
