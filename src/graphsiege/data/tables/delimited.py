"""From delimited text to a `Sheet`."""

import csv
import io
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphsiege.data.tables.sheet import Sheet, column_name
from graphsiege.errors import InputError

HEAD_ROWS = 50
# The delimiter is detected on the last lines of a file's beginning, which are past any titles.
SNIFFED_CHARACTERS = 2**12
SNIFFED_LINES = 20
# Arrow parses a block at a time. It is quickest with blocks that fit the processor's cache but hold many rows.
SMALLEST_BLOCK, LARGEST_BLOCK, BLOCK_PER_COLUMN = 2**20, 2**26, 2**11
_FIRST_LINES = re.compile(rf"(?:[^\r\n]*(?:\r\n?|\n)?){{{10 * HEAD_ROWS}}}")

Head = list[list[str]]
# From the first rows of a file: the position of its header, if it has one, and of its first row of data.
Locator = Callable[[Head], tuple[int | None, int]]


def detect_delimiter(text: str) -> str | None:
    # Imported when needed, since every job imports this module.
    import clevercsv

    sample = "\n".join(text[:SNIFFED_CHARACTERS].splitlines()[-SNIFFED_LINES:])
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    return dialect.delimiter if dialect else None


def delimited_sheet(path: Path, text: str, delimiter: str, locate: Locator) -> Sheet:
    stream = io.StringIO(_FIRST_LINES.match(text)[0], newline="")  # type: ignore[index]
    head, starts = [], [0]
    for cells in islice(csv.reader(iter(stream.readline, ""), delimiter=delimiter, skipinitialspace=True), HEAD_ROWS):
        head.append([cell.strip() for cell in cells])
        starts.append(stream.tell())
    if not any(map(any, head)):
        raise InputError(f"{path} is empty")
    try:
        header, first = locate(head)
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    names = [] if header is None else [column_name(cell) for cell in head[header]]
    columns, numbers = _body(path, text[starts[first] :], delimiter, len(names or head[first]), first)
    return Sheet(path, names, columns, numbers, delimiter)


def _body(path: Path, text: str, delimiter: str, width: int, rows_above: int) -> tuple[list[pa.Array], np.ndarray]:
    """The rows that are not blank. Empty cells at the end of a row may be left out, or be too many."""
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names, has_odd_quote = [str(index) for index in range(width)], text.count('"') % 2 == 1
    # A quotation mark that is never closed makes one cell of the rest, and a cell must fit a block.
    block = LARGEST_BLOCK if has_odd_quote else min(LARGEST_BLOCK, max(SMALLEST_BLOCK, BLOCK_PER_COLUMN * width))
    table = pyarrow.csv.read_csv(
        pa.BufferReader((text or "\n").encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    if ragged:
        rows = []
        for index, line in ragged.items():
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if any(cell.strip() for cell in cells[width:]):
                raise InputError(f"{path}, row {rows_above + index + 1}: it has {len(cells)} cells, not {width}")
            rows.append([*cells, *[""] * width][:width])
        regular = np.delete(np.arange(len(table) + len(ragged)), list(ragged))
        mended = pa.table([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], names=names)
        table = pa.concat_tables([table, mended]).take(np.argsort(np.concatenate([regular, list(ragged)])))
    if has_odd_quote and any("\n" in column[-1].as_py() for column in table.columns):
        raise InputError(f"{path}, row {rows_above + len(table)}: a quotation mark is opened and never closed")
    blank = np.arange(len(table))
    for column in table.columns:
        if len(blank):
            blank = blank[np.asarray(pc.equal(pc.utf8_trim_whitespace(column.take(blank)), ""))]
    kept = np.delete(np.arange(len(table)), blank)
    table = table.take(kept) if len(blank) else table
    return [column.combine_chunks() for column in table.columns], kept + rows_above + 1
