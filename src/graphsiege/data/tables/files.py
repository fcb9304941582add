"""From a file of delimited text, a workbook or Parquet to a `Sheet`."""

import csv
import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from graphsiege.data.tables.delimited import SNIFFED_CHARACTERS, Locator, delimited_sheet, detect_delimiter
from graphsiege.data.tables.sheet import Sheet, column_name
from graphsiege.errors import InputError

MAX_BYTES = 2_000_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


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
            sheet = delimited_sheet(Path(f"{path} (sheet '{name}')"), text, ",", locate)
        else:
            text = _text(path)
            sheet = delimited_sheet(path, text, detect_delimiter(text) or otherwise, locate)
    except (pa.ArrowException, OSError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from None
    if not len(sheet.row_numbers):
        raise InputError(f"{path} has a header but no rows")
    return sheet


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES / 1e9:g} GB, which is the limit for one table")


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
            names.append(column_name(name))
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
