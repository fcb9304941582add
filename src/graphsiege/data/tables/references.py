"""Tables that hold node IDs: edges, and lists of nodes. They may come without a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphsiege.data.tables.delimited import Head
from graphsiege.data.tables.files import read_sheet
from graphsiege.data.tables.sheet import Sheet
from graphsiege.data.tables.text import LetterCase, look_up, plain_integer, positions
from graphsiege.errors import InputError

# Columns of these names are the ends of an edge wherever they stand, also as `from_id` or `SourceNode`.
END_NAMES = (("source", "target"), ("src", "dst"), ("from", "to"), ("source", "destination"), ("src", "dest"))
_AROUND_END = re.compile(r"[\W_]|node|idx|index|id")

ColumnName = str | int | None


@dataclass(frozen=True)
class References:
    nodes: np.ndarray
    """Positions among the IDs, [rows, columns]."""
    sheet: Sheet
    columns: list[int]


def read_nodes(path: Path, ids: pa.Array) -> np.ndarray:
    """From the column `id`, or the first, or from all cells of a file with one line."""
    sheet = read_sheet(path, "node", partial(_locate, ids, 1, ["id"], None), otherwise=",")
    if sheet.names:
        named = sheet.find("id")
        return look_up(sheet, _named_columns(sheet)[0] if named is None else named, ids)
    filled = [column for column in range(len(sheet.columns)) if not sheet.is_empty(column)]
    if len(sheet.row_numbers) == 1:
        return np.concatenate([look_up(sheet, column, ids) for column in filled])
    for column in filled[1:]:
        if (positions(sheet.text(column), ids, "ask") >= 0).mean() >= 0.5:
            raise InputError(
                f"{sheet.path}: column {column + 1} holds node IDs too.\n"
                "Write one ID on each line, or add a header that names the right column `id`"
            )
    return look_up(sheet, filled[0], ids)


def read_edges(
    path: Path,
    ids: pa.Array,
    ends: Sequence[ColumnName] = (None, None),
    *,
    weight: ColumnName = None,
    header: bool | None = None,
    letter_case: LetterCase = "ask",
) -> References:
    wanted = [name for name in ends if isinstance(name, str)]
    sheet = _upright(read_sheet(path, "edge", partial(_locate, ids, 2, wanted, header)), ids)
    columns = _end_columns(sheet, ids, ends, weight, letter_case)
    nodes = np.stack([look_up(sheet, column, ids, letter_case) for column in columns], 1)
    if header is None and not sheet.names and sheet.delimiter != " ":
        _refuse_doubtful_first_row(sheet, nodes)
    return References(nodes, sheet, columns)


def _locate(ids: pa.Array, count: int, wanted: list[str], header: bool | None, head: Head) -> tuple[int | None, int]:
    """The data starts at the first row that names a node. What stands above it is the header, under any titles."""
    filled = [index for index, row in enumerate(head) if len(row) >= count and any(row)]
    if not filled:
        raise InputError(f"needs {count} columns of node IDs, separated by commas, semicolons or tabs")
    above = []
    for index in filled:
        row = head[index]
        is_named = wanted and {cell.casefold() for cell in row}.issuperset(map(str.casefold, wanted))
        # Numbered columns, as pandas names them, are no row of data beside an index or beyond three columns.
        is_numbered = (not row[0] or len(row) > 3) and _counts_up([cell for cell in row if cell])
        if header is not False and (is_named or is_numbered or _ends_by_name(row)):
            return index, index + 1
        cells = [cell for cell in row if cell][: count + 1]
        if (positions(pa.array(cells), ids, "ignore") >= 0).any():
            break
        if len(cells) >= count:
            above.append(index)
    else:
        index, above = filled[-1], above[:1]
    # Of several rows that could be the header the first is taken, so that no row of data is dropped unseen.
    fitting = [row for row in above if len(head[row]) == len(head[index]) and not head[row][0].startswith(("#", "%"))]
    first = fitting[0] if fitting else index
    has_header = bool(fitting) and not _looks_like_data(head[first]) if header is None else header
    return (first, first + 1) if has_header else (None, first)


def _looks_like_data(row: list[str]) -> bool:
    """A mistyped ID in the first row must be an error, and not pass for a header."""
    if _counts_up(row):
        return False
    # An edge list may well have the header node1,node2, but a single column is rarely numbered.
    return any(map(str.isdigit, row[0])) if len(row) == 1 else plain_integer(row[0]).isdigit()


def _counts_up(cells: list[str]) -> bool:
    return cells == [str(number) for number in range(len(cells))]


def _refuse_doubtful_first_row(sheet: Sheet, nodes: np.ndarray) -> None:
    """`0,1` is how pandas names two columns, and also the first edge of many a graph."""
    if _counts_up([column[0].as_py().strip() for column in sheet.columns]) and not (nodes[1:] == nodes[0]).all(1).any():
        raise InputError(
            f"{sheet.path}, row {sheet.row_numbers[0]}: '0,1' may be an edge or the names of the columns.\n"
            "Set dataset.header=false if it is an edge and true if it is not, or name the columns source,target"
        )


def _upright(sheet: Sheet, ids: pa.Array) -> Sheet:
    """PyG's `edge_index` has a row of sources and a row of targets."""
    columns = [sheet.columns[index] for index in _named_columns(sheet)]
    if len(sheet.row_numbers) != 2 or len(columns) < 4 or not _counts_up([name for name in sheet.names if name]):
        return sheet
    cells = pa.concat_arrays([column.cast(pa.string()) for column in columns])
    ends = [cells.take(np.arange(row, len(cells), 2)) for row in range(2)]
    turned = Sheet(sheet.path, ["source", "target"], ends, np.arange(len(columns)) + 1, sheet.delimiter)
    return turned if (positions(turned.text(1), ids, "ignore") >= 0).mean() > 0.5 else sheet


def _named_columns(sheet: Sheet) -> list[int]:
    return [index for index in range(len(sheet.columns)) if not sheet.names or sheet.names[index]]


def _ends_by_name(names: list[str]) -> list[int]:
    for keys in ([name.casefold() for name in names], [_AROUND_END.sub("", name.casefold()) for name in names]):
        for pair in END_NAMES:
            if all(keys.count(end) == 1 for end in pair):
                return [keys.index(end) for end in pair]
    return []


def _end_columns(
    sheet: Sheet, ids: pa.Array, ends: Sequence[ColumnName], weight: ColumnName, letter_case: LetterCase
) -> list[int]:
    """As asked for, or by their names, or else the first two, unless another column looks as much like nodes."""
    settings = ("dataset.source_column", "dataset.target_column")
    asked = [None if name is None else sheet.require(name, key) for name, key in zip(ends, settings, strict=True)]
    usual = _ends_by_name(sheet.names)
    if usual and all(column in (None, end) for column, end in zip(asked, usual, strict=True)):
        return usual
    weights = sheet.find("weight") if weight is None else sheet.require(weight, "dataset.weight_column")
    rest = [index for index in _named_columns(sheet) if index not in (*asked, weights)]
    if len(rest) < asked.count(None):
        raise InputError(f"{sheet.path} needs 2 columns of node IDs")
    columns = [rest.pop(0) if column is None else column for column in asked]
    if None in asked and rest:
        fewest = min(_distinct_nodes(sheet, column, ids, letter_case) for column in columns)
        if any(2 * _distinct_nodes(sheet, column, ids, letter_case) > fewest for column in rest):
            raise InputError(
                f"{sheet.path}: it is not clear which of the columns {sheet.listing()} are the ends of an edge.\n"
                "Set dataset.source_column and dataset.target_column to their names, or their numbers from 1"
            )
    return columns


def _distinct_nodes(sheet: Sheet, column: int, ids: pa.Array, letter_case: LetterCase) -> int:
    return int((positions(sheet.text(column).unique(), ids, letter_case) >= 0).sum())
