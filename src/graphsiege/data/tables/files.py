"""From a file of delimited text, a workbook or Parquet to a `Sheet`."""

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
import pyarrow.parquet

from graphsiege.data.tables.sheet import Sheet
from graphsiege.errors import InputError

MAX_BYTES = 2_000_000_000
HEAD_ROWS = 50
# The delimiter is detected on the last lines of a file's beginning, which are past any titles.
SNIFFED_CHARACTERS = 2**12
SNIFFED_LINES = 20
# Arrow parses a block at a time. It is quickest with blocks that fit the processor's cache but hold many rows.
SMALLEST_BLOCK, LARGEST_BLOCK, BLOCK_PER_COLUMN = 2**20, 2**26, 2**11
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FIRST_LINES = re.compile(rf"(?:[^\r\n]*(?:\r\n?|\n)?){{{10 * HEAD_ROWS}}}")
# How pandas stores a row index that has no name.
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")

Head = list[list[str]]
# From the first rows of a file: the position of its header, if it has one, and of its first row of data.
Locator = Callable[[Head], tuple[int | None, int]]


def read_sheet(path: Path, content: str, locate: Locator, otherwise: str = " ") -> Sheet:
    """Text may be compressed, and Parquet may be a folder of parts. `content` is "node" or "edge".

    `otherwise` separates the cells of text that has none of the usual delimiters.
    """
    path = path.expanduser()
    if not path.exists():
        raise InputError(f"there is no file {path}")
    _check_size(path, path.stat().st_size)
    try:
        if path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
            sheet = _parquet(path)
        elif path.suffix.lower() in WORKBOOKS:
            name, text = _workbook_sheet(path, content)
            sheet = _delimited(Path(f"{path} (sheet '{name}')"), text, ",", locate)
        else:
            text = _text(path)
            sheet = _delimited(path, text, _delimiter(text) or otherwise, locate)
    except (pa.ArrowException, OSError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from None
    if not len(sheet.row_numbers):
        raise InputError(f"{path} has a header but no rows")
    return sheet


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES / 1e9:g} GB, which is the limit for one table")


def _name(cell: str) -> str:
    return "" if _UNNAMED.fullmatch(cell) else cell.strip()


def _parquet(path: Path) -> Sheet:
    files = pyarrow.parquet.ParquetDataset(path)
    _check_size(path, sum(group.total_byte_size for file in files.fragments for group in file.row_groups))
    table = files.read()
    names, columns = [], []
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        column = chunks.combine_chunks()
        is_list = isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
        lengths = pc.list_value_length(column).drop_null().unique() if is_list else []
        if len(lengths) == 1:
            places = range(lengths[0].as_py())
            names += [f"{name}[{place}]" for place in places]
            columns += [pc.list_element(column, place) for place in places]
        else:
            names.append(_name(name))
            columns.append(column)
    return Sheet(path, names, columns, np.arange(len(table)) + 1)


def _workbook_sheet(path: Path, content: str) -> tuple[str, str]:
    """The name of the sheet that is called after its content, or else of the first, and its cells as CSV."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            index = next((index for index, name in enumerate(book.sheet_names) if content in name.casefold()), 0)
            sheet = book.get_sheet_by_index(index, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    text = io.StringIO()
    # A workbook keeps the ID 7 as the number 7.0.
    csv.writer(text).writerows([int(c) if isinstance(c, float) and c.is_integer() else c for c in row] for row in rows)
    return sheet.name, text.getvalue()


def _delimiter(text: str) -> str | None:
    # This and the other readers' libraries are imported when needed, since every job imports this module.
    import clevercsv

    sample = "\n".join(text[:SNIFFED_CHARACTERS].splitlines()[-SNIFFED_LINES:])
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    return dialect.delimiter if dialect else None


def _text(path: Path) -> str:
    import ftfy

    data = bytearray()
    with pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else "detect") as stream:
        while block := stream.read(2**24):
            _check_size(path, len(data) + len(block))
            data += block
    text, _ = ftfy.guess_bytes(bytes(data))
    if "\0" in text[:SNIFFED_CHARACTERS]:
        raise InputError(f"{path} is not a text table; save it as CSV in UTF-8, or as Parquet")
    return text.removeprefix("\ufeff")


def _delimited(path: Path, text: str, delimiter: str, locate: Locator) -> Sheet:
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
    names = [] if header is None else [_name(cell) for cell in head[header]]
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
