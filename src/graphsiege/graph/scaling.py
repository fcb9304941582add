"""From the user's features to those that a model is trained on. Fitted once, and kept with the model."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
import torch

from graphsiege.errors import InputError
from graphsiege.numerics.sparse import DENSE_SHARE, SparseMatrix

ScalingRule = Literal["auto", "none", "rows"]

# Many numeric columns together get the squared length of this many, about that of a short bag of words.
NUMERIC_WEIGHT = 16
# Weights of words, such as TF-IDF: at least this many columns, each with its largest value in this range,
# that give the average node at least this squared length.
FEWEST_WORDS = 50
WORD_WEIGHTS = (0.001, 2.0)
SHORTEST_TEXT = 0.01

_fitted: WeakKeyDictionary[SparseMatrix, Scaling] = WeakKeyDictionary()
_results: WeakKeyDictionary[SparseMatrix, list[tuple[Scaling, SparseMatrix]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Curve:
    """value -> gain * asinh((value - centre) / width) + shift: straight near the centre, with long tails drawn in."""

    column: int
    centre: float
    width: float
    gain: float
    shift: float
    keeps_zero: bool

    @classmethod
    def fit(cls, column: int, nonzero: np.ndarray, num_nodes: int) -> Curve:
        """A column without zeros is standardised, and one that is half zero or more keeps its zeros.

        In between, the value that becomes 0 moves gradually from the mean to zero.
        """
        centre = float(np.median(nonzero))
        distances = np.abs(nonzero[nonzero != centre] - centre)
        width = 3 * float(np.median(distances)) if len(distances) else abs(centre)
        bent, bent_zero = np.arcsinh((nonzero - centre) / width), math.asinh(-centre / width)
        zeros = num_nodes - len(nonzero)
        mean = (bent.sum() + zeros * bent_zero) / num_nodes
        pull = min(1.0, 2 * zeros / num_nodes)
        origin = float(pull * bent_zero + (1 - pull) * mean)
        squares = np.square(bent - origin).sum() + zeros * (bent_zero - origin) ** 2
        spread = math.sqrt(squares / len(nonzero)) or 1.0
        return cls(column, centre, width, 1 / spread, -origin / spread, keeps_zero=pull == 1)


@dataclass(frozen=True)
class Scaling:
    """`Scaling()` changes nothing. Each row is scaled by itself, so new nodes never change the old ones."""

    rule: ScalingRule = "none"
    curves: tuple[Curve, ...] = ()

    @classmethod
    def fit(cls, x: SparseMatrix, rule: ScalingRule = "auto") -> Scaling:
        """`auto` leaves binary columns and weights of words as they are, and fits a curve to each other column."""
        if rule != "auto":
            return cls(rule)
        if x not in _fitted:
            _fitted[x] = cls(rule, _fit_curves(x))
        return _fitted[x]

    def __call__(self, x: SparseMatrix) -> SparseMatrix:
        if self.rule != "rows" and not self.curves:
            return x
        # A result with a gradient is not kept, since it can be differentiated only once.
        if x.values.requires_grad:
            return self._scale(x)
        known = _results.setdefault(x, [])
        for scaling, result in known:
            if scaling == self:
                return result
        # What is first asked for during validation must serve for training too.
        with torch.inference_mode(False):
            result = self._scale(x)
        known.append((self, result))
        return result

    def to_dict(self) -> dict[str, Any]:
        return {"rule": self.rule, "curves": [dict(vars(curve)) for curve in self.curves]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Scaling:
        return cls(stored["rule"], tuple(Curve(**curve) for curve in stored["curves"]))

    def _scale(self, x: SparseMatrix) -> SparseMatrix:
        if self.rule == "rows":
            sums = x.with_values(x.values.abs()).row_sums()
            return x.scaled(rows=1 / sums.masked_fill(sums == 0, 1))
        if self.curves[-1].column >= x.shape[1]:
            raise InputError(f"the graph has {x.shape[1]} features, fewer than the model was trained on")
        x = _with_stored_zeros(x, [curve.column for curve in self.curves if not curve.keeps_zero])
        columns = x.col.new_tensor([curve.column for curve in self.curves])
        table = x.values.new_tensor([[curve.centre, curve.width, curve.gain, curve.shift] for curve in self.curves])
        curve_of_column = x.col.new_full((x.shape[1],), -1)
        curve_of_column[columns] = torch.arange(len(columns), device=x.device)
        curve_of_entry = curve_of_column[x.col]
        centre, width, gain, shift = (setting[curve_of_entry] for setting in table.T)
        scaled = gain * torch.asinh((x.values - centre) / width) + shift
        return x.with_values(torch.where(curve_of_entry >= 0, scaled, x.values))


def _with_stored_zeros(x: SparseMatrix, columns: list[int]) -> SparseMatrix:
    """The same matrix, with an entry in every row of these columns."""
    full, size = x.col.new_tensor(columns), x.shape[0]
    if (torch.bincount(x.col, minlength=x.shape[1])[full] == size).all():
        return x
    rows = torch.arange(size, device=x.device).repeat_interleave(len(full))
    row, col = torch.cat([x.row, rows]), torch.cat([x.col, full.repeat(size)])
    return SparseMatrix.from_entries(row, col, torch.cat([x.values, x.values.new_zeros(len(rows))]), x.shape)


def _fit_curves(x: SparseMatrix) -> tuple[Curve, ...]:
    if (x.values == 1).all():
        return ()
    matrix = x.to_scipy().tocsc().astype(np.float64)
    matrix.eliminate_zeros()
    size, counts = x.shape[0], np.diff(matrix.indptr)
    numeric = np.zeros(x.shape[1], dtype=bool)
    numeric[np.repeat(np.arange(x.shape[1]), counts)[matrix.data != 1]] = True
    columns = np.flatnonzero(numeric & ~_word_weights(matrix, numeric))
    values = np.split(matrix.data, matrix.indptr[1:-1])
    curves = [Curve.fit(column, values[column], size) for column in columns.tolist()]
    weight = math.sqrt(NUMERIC_WEIGHT / max(NUMERIC_WEIGHT, counts[columns].sum() / size))
    return tuple(replace(curve, gain=curve.gain * weight, shift=curve.shift * weight) for curve in curves)


def _word_weights(matrix: sp.csc_array, numeric: np.ndarray) -> np.ndarray:
    """Mask of the columns that form a weighted bag of words. Their sizes are meant to differ, and suit a model."""
    size, counts = matrix.shape[0], np.diff(matrix.indptr)
    largest = abs(matrix).max(axis=0).toarray().ravel()
    words = numeric & (counts < size) & (largest >= WORD_WEIGHTS[0]) & (largest <= WORD_WEIGHTS[1])
    is_sparse = counts[words].sum() <= DENSE_SHARE * size * words.sum()
    if words.sum() >= FEWEST_WORDS and is_sparse and np.square(matrix[:, words].data).sum() >= SHORTEST_TEXT * size:
        return words
    return np.zeros_like(words)
