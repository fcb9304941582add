"""Numbers as people and spreadsheets write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsiege.data.tables.sheet import Sheet, first_true

_WRITTEN = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{2})*(,\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?$",
}
# Currency signs, a percent sign, and the spaces and apostrophes that group digits.
_ORNAMENTS = r"[\p{Sc}%\p{Zs}'’]"
_TRUTH = {"false": 0, "true": 1, "no": 0, "yes": 1}
_MISSING = ["", "nan", "inf", "-inf", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"]


def _bare(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(pc.replace_substring_regex(text, _ORNAMENTS, ""), r"[−\p{Pd}]", "-")
    return pc.replace_substring_regex(text, r"^\((.*)\)$|^([\d.,]+)-$", r"-\1\2")


def _parsed(text: pa.Array, decimal: str) -> np.ndarray:
    """NaN where a value is no number under that decimal mark."""
    plain = pc.replace_substring(pc.replace_substring(text, "," if decimal == "." else ".", ""), ",", ".")
    valid = pc.match_substring_regex(text, _WRITTEN[decimal])
    return np.asarray(pc.if_else(valid, pc.utf8_ltrim(plain, "+"), "nan").cast(pa.float64()))


class NumberReader:
    """Reads the feature columns of one sheet, which share one decimal mark."""

    def __init__(self, sheet: Sheet, columns: list[int], decimal: str | None) -> None:
        self.sheet = sheet
        self.readings = {column: self._read(column) for column in columns}
        # A column that can be read in one way only settles it for the others.
        sure = {next(iter(found)) for found in self.readings.values() if len(found) == 1}
        self.decimal = decimal or (sure.pop() if len(sure) == 1 else None)

    def _read(self, column: int) -> dict[str, np.ndarray]:
        """The column under each decimal mark that fits all of it. Empty for a column of words."""
        sheet, raw = self.sheet, self.sheet.columns[column]
        if pa.types.is_integer(raw.type) or pa.types.is_floating(raw.type):
            values = np.asarray(raw.cast(pa.float64(), safe=False).fill_null(np.nan))
            if (row := first_true(~np.isfinite(values))) is not None:
                raise sheet.error(row, column, "the feature is empty, NaN or infinite; fill it in")
            return dict.fromkeys(_WRITTEN, values)
        encoded = sheet.text(column).dictionary_encode()
        distinct, rows = encoded.dictionary, np.asarray(encoded.indices)
        if len(distinct) <= 2 and set(words := distinct.to_pylist()) <= {"0", "1"}:
            return dict.fromkeys(_WRITTEN, np.array(words, dtype=np.int8)[rows])
        lower = pc.utf8_lower(distinct)
        if (row := first_true(np.asarray(pc.is_in(lower, pa.array(_MISSING)))[rows])) is not None:
            value = distinct[rows[row]].as_py()
            raise sheet.error(row, column, f"the feature is {repr(value) if value else 'empty'}; fill it in")
        if not (truth := pc.index_in(lower, pa.array(list(_TRUTH)))).null_count:
            return dict.fromkeys(_WRITTEN, np.array(list(_TRUTH.values()))[np.asarray(truth)][rows])
        bare = _bare(distinct)
        readings = {decimal: _parsed(bare, decimal)[rows] for decimal in _WRITTEN}
        unread = min((~np.isfinite(values) for values in readings.values()), key=np.count_nonzero)
        if 0 < unread.mean() <= 0.5:
            row = int(unread.argmax())
            hint = f"Correct it, or set dataset.categorical=[{sheet.names[column]}]"
            raise sheet.error(row, column, f"'{distinct[rows[row]]}' is not a number like the others.\n{hint}")
        return {decimal: values for decimal, values in readings.items() if np.isfinite(values).all()}

    def values(self, column: int) -> np.ndarray | None:
        found = self.readings[column]
        if len(found) < 2:
            return next(iter(found.values()), None)
        if self.decimal or (row := first_true(found["."] != found[","])) is None:
            return found[self.decimal or "."]
        value = self.sheet.text(column)[row].as_py()
        # Where commas do not separate the cells, and wherever a comma stands, three digits may be thousands.
        if "," in value or self.sheet.delimiter == ";":
            hint = "Set dataset.decimal=point or dataset.decimal=comma"
            raise self.sheet.error(row, column, f"'{value}' may have decimals or thousands.\n{hint}")
        return found["."]
