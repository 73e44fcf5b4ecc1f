"""Rows of numbers as the estimators take them: checked once, then visited in blocks, in memory or under Dask."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.options import read_weights
from fieldwise.core.inputs.partitions import (
    in_memory,
    is_partitioned,
    map_rows,
    partitions,
    sample_positions,
    take_rows,
)
from fieldwise.core.kernels.compiled import map_blocks
from fieldwise.core.moments import Moments
from fieldwise.errors import InputError
from fieldwise.limits import MAX_COLUMNS

Summary = TypeVar("Summary")
_BLOCK_CELLS = 2**18
_FEWEST_BLOCK_ROWS = 8192


def read_values(estimator: Any, X: Any, *, reset: bool = False) -> Any:
    """Check X as scikit-learn does, but match a frame's columns by name. Dask input gives a lazy Dask array.

    The estimator's tags say whether missing values and negative numbers are allowed. `reset` is for `fit`.
    """
    if not reset:
        check_is_fitted(estimator)
        X = match_columns(estimator, X)
    if is_partitioned(X):
        if X.ndim != 2:
            raise InputError("X must have rows and columns. Reshape a single column to (-1, 1).")
        outline = X.head(0, compute=False)._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
        validate_data(estimator, outline, reset=reset, skip_check_array=True)
    tags = get_tags(estimator).input_tags
    check = partial(_numbers, name=type(estimator).__name__, allow_nan=tags.allow_nan, positive=tags.positive_only)
    if is_partitioned(X):
        return map_rows(check, X, np.empty((0, estimator.n_features_in_)))
    values = check(X)
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return values


def match_columns(estimator: Any, X: Any) -> Any:
    """A frame's columns in the order that the estimator learned them, without any others."""
    names = list(getattr(estimator, "feature_names_in_", []))
    given = list(getattr(X, "columns", []))
    if not names or names == given or not any(isinstance(name, str) for name in given):
        return X
    if missing := [name for name in names if name not in given]:
        raise InputError(f"The column {missing[0]!r} is missing. The model was fitted with it.")
    return X[names] if is_partitioned(X) else nw.from_native(X).select(names).to_native()


def _numbers(X: Any, name: str, allow_nan: bool, positive: bool) -> Array:
    finite = "allow-nan" if allow_nan else True
    values = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=finite, estimator=name, input_name="X")
    if values.shape[1] > MAX_COLUMNS:
        raise InputError(f"There are {values.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
    if positive:
        check_non_negative(np.nan_to_num(values), name)
    return values


def block_rows(n_columns: int) -> int:
    """How many rows make a piece of work that is worth a thread's while."""
    return max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // n_columns)


@dataclass(frozen=True)
class Rows:
    """Values, with each row's weight and label code. Only the values are ever partitioned."""

    values: Any
    weights: Array | None = None
    """None means ones."""
    codes: Array | None = None
    """-1 means no label, and None no labels at all."""

    @classmethod
    def read(cls, estimator: Any, X: Any, sample_weight: Any = None, *, reset: bool = True) -> "Rows":
        values = read_values(estimator, X, reset=reset)
        if is_partitioned(values):
            if np.isnan(values.shape[0]):
                values.compute_chunk_sizes()
            if not len(values):
                raise InputError("X has no rows.")
        return cls(values, None if sample_weight is None else read_weights(in_memory(sample_weight), len(values)))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_columns(self) -> int:
        return int(self.values.shape[1])

    @property
    def counts(self) -> Array:
        """The weights, spelled out."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def labels(self) -> Array:
        """The codes, spelled out."""
        return np.full(len(self), -1) if self.codes is None else self.codes

    def __getitem__(self, rows: Array | slice) -> "Rows":
        """A slice, or the rows under a mask. Partitioned rows stay partitioned."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        values = self.values[np.flatnonzero(rows) if isinstance(rows, np.ndarray) and rows.dtype == bool else rows]
        return Rows(values, *(None if column is None else column[rows] for column in (self.weights, self.codes)))

    def __add__(self, other: "Rows") -> "Rows":
        pairs = (self.values, other.values), (self.counts, other.counts), (self.labels, other.labels)
        return Rows(*(np.concatenate(pair) for pair in pairs))

    def counted(self) -> "Rows":
        """Without rows of no weight, and with weights of at least one on average: priors take them as counts."""
        if self.weights is None:
            return self
        rows = self[self.weights > 0]
        return replace(rows, weights=rows.counts / min(1.0, rows.counts.mean()))

    def sample(self, size: int, seed: int) -> "Rows":
        """At most `size` rows, in memory. Equal rows are merged and sorted, so a weight of two is the row twice."""
        positions = np.sort(sample_positions(len(self), size, seed))
        keys = np.column_stack([take_rows(self.values, positions), self.labels[positions]]).astype(np.float64)
        comparable = np.nan_to_num(keys, nan=np.inf)
        order = np.lexsort(comparable.T[::-1])
        first = np.r_[True, (comparable[order[1:]] != comparable[order[:-1]]).any(axis=1)][: len(order)]
        weights = np.bincount(np.cumsum(first) - 1, self.counts[positions][order])
        return Rows(keys[order[first], :-1], weights, keys[order[first], -1].astype(np.intp))

    def sum(self, summarise: Callable[["Rows"], Summary]) -> Summary:
        """Summarise blocks of rows in parallel, each in memory as float64, and add the summaries in order."""
        if not is_partitioned(self.values):
            size = max(block_rows(self.n_columns), len(self) // 32)
            return reduce(add, map_blocks(lambda rows: summarise(self[rows]._as_doubles()), len(self), size))
        import dask

        level = [dask.delayed(Rows.sum)(part, dask.delayed(summarise, traverse=False)) for part in self._parts]
        while len(level) > 1:
            level = [dask.delayed(reduce)(add, level[start : start + 8]) for start in range(0, len(level), 8)]
        return level[0].compute()

    def column_moments(self) -> Moments:
        """The moments of each column's values that are not missing, as one group a column."""
        return self.sum(_column_moments)

    def _as_doubles(self) -> "Rows":
        return replace(self, values=np.ascontiguousarray(self.values, dtype=np.float64))

    @cached_property
    def _sent(self) -> list[Any]:
        """The weights and codes, sent to the workers once. They stay there for as long as these rows live."""
        import dask.array as da

        columns = self.weights, self.codes
        return [None if c is None else da.from_array(c, self.values.chunks[:1], name=False).persist() for c in columns]

    @cached_property
    def _parts(self) -> list[Any]:
        """The partitions that are not empty, as delayed `Rows`."""
        import dask

        sizes = self.values.chunks[0]
        columns = [[None] * len(sizes) if column is None else partitions(column) for column in self._sent]
        parts = zip(sizes, partitions(self.values), *columns, strict=True)
        return [dask.delayed(Rows)(*part) for size, *part in parts if size]


def _column_moments(rows: Rows) -> Moments:
    present = ~np.isnan(rows.values)
    origins = np.nan_to_num(rows.values[present.argmax(axis=0), np.arange(rows.n_columns)])
    deviations = np.where(present, rows.values - origins, 0.0)
    sums = (rows.counts @ cells for cells in (deviations, deviations * deviations))
    return Moments.about(origins[:, None], rows.counts @ present, *(column[:, None] for column in sums))
