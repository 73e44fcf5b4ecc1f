"""Turn values into points: no missing values, no units, and distances that mean something."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array, arcsinh
from fieldwise.features.vectors import Vector

_MOST_FLAGS = 50  # for one column
_COMMON_SHARE, _COMMON_ROWS = 0.01, 10
_WILD, _FARTHEST = 100.0, 1e21


@dataclass(frozen=True)
class Encoding:
    """Standardised number columns, then one-hot flags for categories and missing values, then the vectors.

    Numbers pass through an inverse hyperbolic sine, which is linear near the median and logarithmic in long tails.
    """

    numbers: Array
    """Positions of the number columns in use."""
    median: Array
    unit: Array
    centre: Array
    scale: Array
    flag_columns: Array
    flag_codes: Array
    """The category that each flag stands for, or NaN for a missing value."""
    many_categories: Array
    """Positions of the columns in which only the common categories have flags."""
    limit: float = 8.0
    """Points are clipped here, so that one wild cell cannot decide a row."""
    vectors: tuple[Vector, ...] = ()

    @classmethod
    def learn(
        cls, values: Array, is_text: Array, usable: Array, vectors: Sequence[slice] = (), evenness: float = 0.0
    ) -> "Encoding":
        """Learn from labelled values. Columns and `vectors` that never vary, or are not `usable`, are dropped."""
        alone = usable.copy()
        for span in vectors:
            alone[span] = False
        learned = (Vector.learn(values, span, evenness) for span in vectors if usable[span].mean() > 0.5)
        return replace(cls._of_columns(values, is_text, alone), vectors=tuple(filter(None, learned)))

    @classmethod
    def _of_columns(cls, values: Array, is_text: Array, usable: Array) -> "Encoding":
        missing = np.isnan(values)
        low, high = np.where(missing, np.inf, values).min(axis=0), np.where(missing, -np.inf, values).max(axis=0)
        numbers = np.flatnonzero(usable & ~is_text & (high > low))
        chosen = values[:, numbers]
        median = np.nanmedian(chosen, axis=0) if missing[:, numbers].any() else np.median(chosen, axis=0)
        deviations = _without_wild_cells(np.where(missing[:, numbers], 0, chosen - median))
        unit = 2 * np.abs(deviations).sum(axis=0) / np.count_nonzero(deviations, axis=0)
        compressed = _compressed(deviations, 0.0, unit)
        # A column that is nearly always the same would otherwise turn its rare values into huge distances.
        scale = np.maximum(compressed.std(axis=0), 0.2 * np.ptp(compressed, axis=0))
        flags = [(j, np.nan) for j in np.flatnonzero(usable & missing.any(axis=0) & ~missing.all(axis=0))]
        many = []
        for j in np.flatnonzero(usable & is_text & (high > low)):
            codes, counts = np.unique(values[values[:, j] >= 0, j], return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:_MOST_FLAGS]
            if len(codes) > _MOST_FLAGS:  # one that leads by chance would be rarer in the field, as if that had moved
                commonest = commonest[counts[commonest] >= max(_COMMON_SHARE * len(values), _COMMON_ROWS)]
                many.append(j)
            flags += [(j, code) for code in codes[commonest]]
        columns, codes = np.array(flags, dtype=np.float64).reshape(-1, 2).T
        categories = columns.astype(np.intp), codes.copy(), np.array(many, np.intp)
        return cls(numbers, median, unit, compressed.mean(axis=0), scale, *categories)

    @property
    def used(self) -> Array:
        """Positions of the columns that a model may depend on."""
        return np.unique(np.r_[self.numbers, self.flag_columns, self.many_categories, self.in_vectors])

    @property
    def width(self) -> int:
        """The number of columns that points have."""
        return max(len(self.numbers) + len(self.flag_columns) + len(self.in_vectors), 1)

    @property
    def spans(self) -> list[slice]:
        """Where the vectors are among the values."""
        return [vector.span for vector in self.vectors]

    @cached_property
    def in_vectors(self) -> Array:
        """Positions of the vectors' values."""
        return np.r_[np.empty(0, np.intp), *self.spans]

    @property
    def first_of_vectors(self) -> int:
        """Where the vectors start among the points."""
        return self.width - sum(len(vector.centre) for vector in self.vectors)

    @property
    def without_vectors(self) -> "Encoding":
        return replace(self, vectors=()) if self.vectors else self

    def filled(self, values: Array) -> Array:
        """The number columns in their own units with missing values imputed, then the flags and the vectors."""
        numbers = self._numbers_of(values)
        filled = np.where(np.isnan(numbers), self.median, numbers)
        return self._joined(filled, values, [vector.filled(values) for vector in self.vectors])

    def compress(self, numbers: Array) -> Array:
        return _compressed(numbers, self.median, self.unit)

    def expand(self, compressed: Array) -> Array:
        return np.sinh(np.minimum(np.maximum(compressed, -50), 50)) * self.unit + self.median

    @np.errstate(over="ignore")
    def shifted(self, numbers: Array, shift: Array) -> Array:
        """`expand(compress(numbers) + shift)` by the formula for the sinh of a sum, which needs no logarithm."""
        ratios = np.minimum(np.maximum((numbers - self.median) / self.unit, -_FARTHEST), _FARTHEST)
        shift = np.minimum(np.maximum(shift, -50), 50)
        return (ratios * np.cosh(shift) + np.sqrt(ratios * ratios + 1) * np.sinh(shift)) * self.unit + self.median

    def points(self, values: Array, precision: Any = np.float64) -> Array:
        """Single precision is for a network. It is several times as fast, and gives the points in columns."""
        compressed = _compressed(self._numbers_of(values), self.median, self.unit, precision)
        compressed[np.isnan(compressed)] = 0.0
        compressed -= self.centre.astype(precision, copy=False)
        compressed /= self.scale.astype(precision, copy=False)
        numbers = compressed.clip(-self.limit, self.limit, out=compressed)
        return self._joined(numbers, values, [vector.points(values) for vector in self.vectors])

    def _numbers_of(self, values: Array) -> Array:
        return values if len(self.numbers) == values.shape[1] else values.take(self.numbers, axis=1)

    def _joined(self, numbers: Array, values: Array, vectors: list[Array]) -> Array:
        parts, kind = [numbers] if len(self.numbers) else [], numbers.dtype
        if len(self.flag_columns):
            cells = values.take(self.flag_columns, axis=1)
            parts.append((cells == self.flag_codes) | (np.isnan(cells) & np.isnan(self.flag_codes)))
        parts = parts + vectors or [np.zeros((len(values), 1))]
        return np.concatenate(parts, 1, dtype=kind) if len(parts) > 1 else parts[0].astype(kind, copy=False)


@np.errstate(over="ignore")
def _compressed(numbers: Array, median: Array | float, unit: Array, precision: Any = np.float64) -> Array:
    ratios = np.subtract(numbers, median, order="F" if precision is np.float32 else "C")
    return arcsinh(np.divide(ratios, unit, out=ratios).astype(precision, copy=False))


def expected_unknown(values: Array, is_text: Array) -> Array:
    """For each column of many categories, the share of like rows whose category these lack: Good and Turing's."""
    shares = np.zeros(len(is_text))
    for j in np.flatnonzero(is_text):
        counts = np.unique(values[values[:, j] >= 0, j], return_counts=True)[1]
        shares[j] = np.sum(counts == 1) / len(values) if len(counts) > _MOST_FLAGS else 0.0
    return shares


def _without_wild_cells(deviations: Array) -> Array:
    """Zero the cells that lie far beyond nine tenths of the others. One 999999 for "unknown" would flatten a column."""
    sizes = np.abs(deviations)
    varied = np.count_nonzero(sizes, axis=0)
    usual = np.sort(sizes, axis=0)[len(sizes) - 1 - varied // 10 - (varied > 1), np.arange(len(varied))]
    return np.where(sizes / _WILD > usual, 0, deviations)
