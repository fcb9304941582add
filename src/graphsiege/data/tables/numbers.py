"""Numbers as people and spreadsheets write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsiege.data.tables.sheet import Sheet, first_true
from graphsiege.data.tables.text import MISSING

_WRITTEN = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{2})*(,\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?$",
}
# Currency signs, a percent sign, and the spaces and apostrophes that group digits.
_ORNAMENTS = r"[\p{Sc}%\p{Zs}'’]"
_MOST_SPELLINGS = 30
_FIRST_CELLS = 64
_TRUE = {"1", "true", "yes", "t", "y", "on"}
# A single letter counts only beside its own partner: T and N may be tumour and normal.
_TRUTH_WORDS = (
    {"1", "0", "true", "false", "yes", "no", "on", "off"},
    {"y", "n", "yes", "no"},
    {"t", "f", "true", "false"},
)


def _plain_readings(text: pa.Array) -> dict[str, np.ndarray]:
    """Of numbers as programs write them, which Arrow parses many times as fast. Empty if there is any doubt."""
    first = text[:_FIRST_CELLS]
    try:
        # Arrow is slow to refuse a whole column of words.
        first.cast(pa.float64())
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        return {}
    if not pc.all(pc.is_finite(numbers)).as_py():
        return {}
    values, characters = np.asarray(numbers), text.buffers()[2]
    if b"." not in characters.to_pybytes():
        return dict.fromkeys(_WRITTEN, values)
    may_be_thousands = pc.all(pc.match_substring_regex(first, _WRITTEN[","]), min_count=0).as_py()
    return {} if may_be_thousands else {".": values}


def _bare(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(pc.replace_substring_regex(text, _ORNAMENTS, ""), r"[−\p{Pd}]", "-")
    return pc.replace_substring_regex(text, r"^\((.*)\)$|^([\d.,]+)-$", r"-\1\2")


def _parsed(text: pa.Array, decimal: str) -> np.ndarray:
    """NaN where a value is no number under that decimal mark."""
    plain = pc.replace_substring(pc.replace_substring(text, "," if decimal == "." else ".", ""), ",", ".")
    valid = pc.match_substring_regex(text, _WRITTEN[decimal])
    return np.asarray(pc.if_else(valid, pc.utf8_ltrim(plain, "+"), "nan").cast(pa.float64()))


class NumberReader:
    """Reads columns of one sheet, which share one decimal mark. A missing value is NaN."""

    def __init__(self, sheet: Sheet, columns: list[int], decimal: str | None) -> None:
        self.sheet = sheet
        self.truth_words: dict[int, tuple[str, ...]] = {}
        """How each column of yes and no writes 0 and 1."""
        self.readings = {column: self._read(column) for column in columns}
        # A column that can be read in one way only settles it for the others.
        sure = {next(iter(found)) for found in self.readings.values() if len(found) == 1}
        self.decimal = decimal or (sure.pop() if len(sure) == 1 else None)

    def _read(self, column: int) -> dict[str, np.ndarray]:
        """The column under each decimal mark that fits all of it. Empty for a column of words."""
        sheet, raw = self.sheet, self.sheet.columns[column]
        if pa.types.is_integer(raw.type) or pa.types.is_floating(raw.type):
            values = np.asarray(raw.cast(pa.float64(), safe=False).fill_null(np.nan))
            return dict.fromkeys(_WRITTEN, np.where(np.isfinite(values), values, np.nan))
        if pa.types.is_string(raw.type) and (readings := _plain_readings(raw)):
            return readings
        encoded = sheet.text(column).dictionary_encode()
        distinct, rows = encoded.dictionary, np.asarray(encoded.indices)
        if len(distinct) <= _MOST_SPELLINGS and (truth := self._truth(column, distinct.to_pylist())) is not None:
            return dict.fromkeys(_WRITTEN, truth[rows])
        missing = pc.is_in(pc.utf8_lower(distinct), pa.array(MISSING))
        if readings := _plain_readings(pc.if_else(missing, None, distinct)):
            return {decimal: values[rows] for decimal, values in readings.items()}
        present, bare = ~np.asarray(missing)[rows], _bare(distinct)
        readings = {decimal: _parsed(bare, decimal)[rows] for decimal in _WRITTEN}
        unread = {decimal: present & ~np.isfinite(values) for decimal, values in readings.items()}
        fewest = min(unread.values(), key=np.count_nonzero)
        if 0 < fewest.sum() <= present.sum() / 2:
            row = int(fewest.argmax())
            hint = f"Correct it, or if this is a feature of categories, set dataset.categorical=[{sheet.title(column)}]"
            raise sheet.error(row, column, f"'{distinct[rows[row]]}' is not a number like the others.\n{hint}")
        return {decimal: values for decimal, values in readings.items() if not unread[decimal].any()}

    def _truth(self, column: int, words: list[str]) -> np.ndarray | None:
        lower = [word.casefold() for word in words]
        if not any(set(lower) - MISSING <= family for family in _TRUTH_WORDS):
            return None
        values = [np.nan if word in MISSING else float(word in _TRUE) for word in lower]
        if 0 in values and 1 in values and not words[values.index(1)].isdigit():
            self.truth_words[column] = (words[values.index(0)], words[values.index(1)])
        return np.array(values, dtype=np.float32)

    def values(self, column: int) -> np.ndarray | None:
        found = self.readings[column]
        if len(found) < 2:
            return next(iter(found.values()), None)
        if self.decimal or found["."] is found[","]:
            return found[self.decimal or "."]
        if (row := first_true(np.abs(found["."] - found[","]) > 0)) is None:
            return found["."]
        value = self.sheet.text(column)[row].as_py()
        # Where commas do not separate the cells, and wherever a comma stands, three digits may be thousands.
        if "," in value or self.sheet.delimiter == ";":
            hint = "Set dataset.decimal=point or dataset.decimal=comma"
            raise self.sheet.error(row, column, f"'{value}' may have decimals or thousands.\n{hint}")
        return found["."]
