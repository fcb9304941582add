"""Tables whose first columns hold node IDs: edges, and lists of nodes. They may come without a header."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsiege.data.tables.sheet import Head, Sheet, read_sheet
from graphsiege.data.tables.text import LetterCase, look_up
from graphsiege.errors import InputError

# Edges are in columns of these names wherever they stand, and else in the first two.
USUAL_PAIRS = (("source", "target"), ("src", "dst"), ("from", "to"))
_USUAL_NAME = re.compile(r"(?i)(source|target|src|dst|from|to|node|id|u|v|head|tail)([ _-]?(id|node|[12ab]))?")


def _locate(ids: pa.Array, count: int, wanted: Sequence[str], head: Head) -> tuple[int | None, int]:
    """The data starts at the first row that names a node. What stands above it is the header, under any titles."""
    cells = pa.array([cell.lower() for row in head for cell in row[: count + 1]], pa.string())
    known = set(cells.filter(pc.is_in(cells, pc.utf8_lower(ids))).to_pylist())
    filled = [index for index, row in enumerate(head) if sum(map(bool, row)) >= count]
    if not filled:
        raise InputError(f"needs {count} columns of node IDs, separated by commas, semicolons or tabs")
    for index in filled:
        row = {cell.casefold() for cell in head[index]}
        if any(row.issuperset(map(str.casefold, pair)) for pair in ([wanted] if wanted else USUAL_PAIRS)):
            return index, index + 1
    above = []
    for index in filled:
        ends = [cell for cell in head[index] if cell][:count]
        usual = all(map(_USUAL_NAME.fullmatch, ends))
        if usual and not known.issuperset(end.lower() for end in ends):
            return index, index + 1
        if not known.isdisjoint(end.lower() for end in ends):
            break
        above.append(index)
    else:
        return filled[0], filled[0] + 1
    # Of several rows that could be the header the first is taken, so that no row of data is dropped unseen.
    fitting = [row for row in above if len(head[row]) == len(head[index]) and not head[row][0].startswith(("#", "%"))]
    return (fitting[0], fitting[0] + 1) if fitting else (None, index)


def read_references(
    path: Path, ids: pa.Array, count: int, names: Sequence[str | None] = (), letter_case: LetterCase = "ask"
) -> tuple[np.ndarray, Sheet, list[int]]:
    """Positions in `ids` [rows, count], the sheet, and which of its columns were read."""
    sheet = read_sheet(path, partial(_locate, ids, count, [name for name in names if name]), spaces_separate=count > 1)
    if count == 2 and not any(names):
        names = next((pair for pair in USUAL_PAIRS if None not in map(sheet.find, pair)), ())
    named = {place: sheet.require(name, "as asked for") for place, name in enumerate(names) if name}
    # A column without a name is a row index, as pandas writes it.
    rest = (
        index
        for index in range(len(sheet.columns))
        if index not in named.values() and (not sheet.names or sheet.names[index])
    )
    columns = [named[place] if place in named else next(rest, -1) for place in range(count)]
    if -1 in columns:
        raise InputError(f"{path} needs {count} columns of node IDs")
    return np.stack([look_up(sheet, column, ids, letter_case) for column in columns], 1), sheet, columns
