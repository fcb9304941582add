"""From a node table's remaining columns to a feature matrix that suits the default models."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from graphsiege.data.tables.numbers import NumberReader
from graphsiege.data.tables.sheet import Sheet
from graphsiege.data.tables.text import LetterCase, categories

# A column with more distinct words than this, and than half the rows, names the nodes and describes nothing.
MANY_WORDS = 20
# Many numeric columns together get the squared length of this many, about that of a short bag of words.
NUMERIC_WEIGHT = 16


def rescaled(values: np.ndarray) -> np.ndarray:
    """Mostly-zero columns keep their zeros. Others are standardised, with long tails drawn in."""
    if np.count_nonzero(values) < len(values) / 2:
        squashed = np.arcsinh(values / np.median(np.abs(values[values != 0])))
        return squashed / np.sqrt(np.square(squashed[values != 0]).mean())
    centred = values - np.median(values)
    squashed = np.arcsinh(centred / (3 * np.median(np.abs(centred)) or np.abs(centred).max() or 1))
    return (squashed - squashed.mean()) / (squashed.std() or 1)


@dataclass
class Features:
    """Collects the columns, and counts their kinds."""

    size: int
    names: list[str] = field(default_factory=list)
    one_hot: int = 0
    numeric: list[int] = field(default_factory=list)
    categorical: int = 0
    skipped: list[str] = field(default_factory=list)
    entries: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)

    def add_numbers(self, name: str, values: np.ndarray, scale: bool) -> None:
        if ((values != 0) & (values != 1)).any():
            self.numeric.append(len(self.names))
            values = rescaled(values) if scale else values
        rows = np.flatnonzero(values)
        self.entries.append((rows, np.full(len(rows), len(self.names)), values[rows].astype(np.float32)))
        self.names.append(name)

    def add_categories(self, name: str, codes: np.ndarray, words: list[str]) -> None:
        self.entries.append((np.arange(self.size), len(self.names) + codes, np.ones(self.size, np.float32)))
        self.one_hot += len(words)
        self.names += [f"{name}={word}" for word in words]
        self.categorical += 1

    def matrix(self, scale: bool) -> sp.csr_array | None:
        if not self.names:
            return None
        rows, columns, values = (np.concatenate(part) for part in zip(*self.entries, strict=True))
        if scale and (per_node := (numeric := np.isin(columns, self.numeric)).sum() / self.size) > NUMERIC_WEIGHT:
            values[numeric] *= np.sqrt(NUMERIC_WEIGHT / per_node)
        return sp.csr_array((values, (rows, columns)), shape=(self.size, len(self.names)))

    def notes(self, scale: bool) -> list[str]:
        binary = len(self.names) - len(self.numeric) - self.one_hot
        kinds = (
            f"{binary} binary, {len(self.numeric)} numeric{' (rescaled)' * scale} and {self.categorical} categorical"
        )
        notes = [f"Feature columns: {kinds}." if self.names else "No features, so each node is described by its ID."]
        return notes + [f"Left out '{name}': its text is nearly unique to each node." for name in self.skipped]


def read_features(
    sheet: Sheet, columns: list[int], categorical: set[int], decimal: str | None, letter_case: LetterCase, scale: bool
) -> Features:
    numbers = NumberReader(sheet, [column for column in columns if column not in categorical], decimal)
    features = Features(len(sheet.row_numbers))
    for column in columns:
        name = sheet.names[column]
        if column not in categorical and (values := numbers.values(column)) is not None:
            features.add_numbers(name, values, scale)
        elif column not in categorical and len(sheet.text(column).unique()) > max(MANY_WORDS, features.size / 2):
            features.skipped.append(name)
        else:
            codes, words = categories(sheet, column, letter_case)
            if words[0] == "":
                raise sheet.error(int(codes.argmin()), column, "the feature is empty; fill it in")
            features.add_categories(name, codes, words)
    return features
