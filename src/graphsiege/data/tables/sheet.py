"""One table file, as columns of text whose rows keep the numbers that a spreadsheet shows."""

from __future__ import annotations

import csv
import io
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import clevercsv
import ftfy
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from graphsiege.errors import InputError

MAX_BYTES = 2_000_000_000
HEAD_ROWS = 50
HEAD_CHARACTERS = 2**20
SNIFFED_CHARACTERS = 2**14

Head = list[list[str]]
# From the first rows of a file: the position of its header, if it has one, and of its first row of data.
Locator = Callable[[Head], tuple[int | None, int]]


@dataclass(frozen=True)
class Sheet:
    path: Path
    names: list[str]
    """Empty if the file has no header."""
    columns: list[pa.Array]
    row_numbers: np.ndarray
    delimiter: str = ""

    def find(self, name: str) -> int | None:
        """The column of that name, in any letter case."""
        found = [index for index, own in enumerate(self.names) if own.casefold() == name.casefold()]
        found = [index for index in found if self.names[index] == name] or found
        if len(found) > 1:
            raise InputError(f"{self.path}: {len(found)} columns are named '{name}'")
        return found[0] if found else None

    def require(self, name: str, setting: str) -> int:
        if (index := self.find(name)) is None:
            names = ", ".join(self.names[:8]) + ", ..." * (len(self.names) > 8)
            raise InputError(f"{self.path} has no column '{name}' ({setting}); its columns are {names}")
        return index

    def text(self, column: int) -> pa.Array:
        try:
            text = pc.utf8_trim_whitespace(self.columns[column].cast(pa.string()).fill_null(""))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            kind = self.columns[column].type
            raise InputError(f"{self.path}: column '{self.names[column]}' holds {kind}, not numbers or text") from None
        if pc.all(pc.string_is_ascii(text)).as_py():
            return text
        # An accent may be stored with its letter or after it, and two files need not agree.
        encoded = text.dictionary_encode()
        composed = [unicodedata.normalize("NFC", word) for word in encoded.dictionary.to_pylist()]
        return pa.array(composed).take(encoded.indices)

    def error(self, row: int, column: int, problem: str) -> InputError:
        name = f"'{self.names[column]}'" if self.names and self.names[column] else column + 1
        return InputError(f"{self.path}, row {self.row_numbers[row]}, column {name}: {problem}")


def first_true(mask: Any) -> int | None:
    flags = np.asarray(mask)
    return int(flags.argmax()) if flags.any() else None


def read_sheet(path: Path, locate: Locator, *, spaces_separate: bool = True) -> Sheet:
    """A Parquet file, or delimited text that may be compressed."""
    path = path.expanduser()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    _check_size(path, path.stat().st_size)
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    try:
        sheet = _parquet(path) if is_parquet else _delimited(path, locate, spaces_separate)
    except (pa.ArrowException, OSError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from None
    if not len(sheet.row_numbers):
        raise InputError(f"{path} has a header but no rows")
    return sheet


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES / 1e9:g} GB, which is the limit for one table")


def _parquet(path: Path) -> Sheet:
    file = pyarrow.parquet.ParquetFile(path)
    _check_size(path, sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups)))
    table = file.read()
    # pandas stores an unnamed index under this prefix.
    names = ["" if name.startswith("__index_level_") else name.strip() for name in table.column_names]
    return Sheet(path, names, [column.combine_chunks() for column in table.columns], np.arange(len(table)) + 1)


def _text(path: Path) -> str:
    data = bytearray()
    with pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else "detect") as stream:
        while block := stream.read(2**24):
            _check_size(path, len(data) + len(block))
            data += block
    text, _ = ftfy.guess_bytes(bytes(data))
    if "\0" in text[:HEAD_CHARACTERS]:
        raise InputError(f"{path} is not a text table; save it as CSV in UTF-8, or as Parquet")
    return text.removeprefix("\ufeff")


def _delimiter(head: str, spaces_separate: bool) -> str:
    lines = [line for line in head.splitlines()[:HEAD_ROWS] if line.strip()]
    # The later lines, since titles come first, and few if they are long, to keep the detector quick.
    lines = lines[-max(2, SNIFFED_CHARACTERS // max(map(len, lines))) :]
    present = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in lines) > len(lines)]
    if len(present) < 2:
        return present[0] if present else " " if spaces_separate and " " in lines[-1].strip() else ","
    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter else present[0]


def _delimited(path: Path, locate: Locator, spaces_separate: bool) -> Sheet:
    text = _text(path)
    if not (start := text[:HEAD_CHARACTERS]).strip(" \t\r\n,;"):
        raise InputError(f"{path} is empty")
    delimiter, stream = _delimiter(start, spaces_separate), io.StringIO(start, newline="")
    head, starts = [], [0]
    for cells in islice(csv.reader(iter(stream.readline, ""), delimiter=delimiter, skipinitialspace=True), HEAD_ROWS):
        head.append([cell.strip() for cell in cells])
        starts.append(stream.tell())
    try:
        header, first = locate(head)
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    names = [] if header is None else head[header]
    columns, numbers = _body(path, text[starts[first] :], delimiter, len(names or head[first]), first)
    return Sheet(path, names, columns, numbers, delimiter)


def _body(path: Path, text: str, delimiter: str, width: int, rows_above: int) -> tuple[list[pa.Array], np.ndarray]:
    """The rows that are not blank. Empty cells at the end of a row may be left out, or be too many."""
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(index) for index in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader((text or "\n").encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**26),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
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
    if text.count('"') % 2 and any("\n" in column[-1].as_py() for column in table.columns):
        raise InputError(f"{path}, row {rows_above + len(table)}: a quotation mark is opened and never closed")
    blank = np.arange(len(table))
    for column in table.columns:
        if len(blank):
            blank = blank[np.asarray(pc.equal(pc.utf8_trim_whitespace(column.take(blank)), ""))]
    kept = np.delete(np.arange(len(table)), blank)
    table = table.take(kept) if len(blank) else table
    return [column.combine_chunks() for column in table.columns], kept + rows_above + 1
