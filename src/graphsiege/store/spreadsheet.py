"""CSV files in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from graphsiege.store.atomic import write_text

_FORMULA = re.compile(r"'*\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front, which our readers take off again.

    So does such text that has apostrophes in front already, or it would lose one of its own.
    """
    runs = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else cell


def write_csv(path: Path, header: Sequence[object], rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(inert, header))
    writer.writerows(map(inert, row) for row in rows)
    write_text(path, text.getvalue())
