"""Names for arrays, and the small operations on probabilities that every package needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
_TINY = np.finfo(np.float64).tiny


def normalise(weights: Array) -> Array:
    """Scale the last axis to sum to one. A row of zeros becomes uniform."""
    lifted = weights + _TINY
    return lifted / np.add.reduce(lifted, -1, keepdims=True)


def one_hot(codes: Array, n_classes: int) -> Array:
    """Give each code a row with a one in its column. A negative code gets a row of zeros."""
    return (np.asarray(codes)[..., None] == np.arange(n_classes)).astype(np.float64)


def widened(table: Array, codes: Array, n_classes: int) -> Array:
    """A table whose last axis has the classes at `codes`, with zeros for the other classes."""
    if len(codes) == n_classes:
        return table
    wide = np.zeros((*table.shape[:-1], n_classes))
    wide[..., codes] = table
    return wide


def as_rows(points: Array, n_columns: int) -> Array:
    """The points in the one form that kernels are compiled for, if they have this many columns."""
    if points.ndim != 2 or points.shape[1] != n_columns:
        raise ValueError(f"Expected rows of {n_columns} columns, not an array of shape {points.shape}.")
    rows = np.ascontiguousarray(points, dtype=np.float64)
    return rows if rows.flags.writeable else rows.copy()


def ranks_within(codes: Array) -> Array:
    """How many equal codes come before each.

    >>> ranks_within(np.array([7, 2, 7, 7, 2]))
    array([0, 0, 1, 2, 1])
    """
    order = np.argsort(codes, kind="stable")
    ranks = np.empty(len(codes), dtype=np.intp)
    ranks[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return ranks


def rank_shares(ordered: Array, values: Any) -> Array:
    """The share of the `ordered` numbers that lie below each value. Those that equal it count half.

    >>> rank_shares(np.array([1, 2, 2, 5]), [1, 2, 9])
    array([0.125, 0.5  , 1.   ])
    """
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))


def arcsinh(numbers: Array) -> Array:
    """By its formula, in a third of the time of NumPy's function. It is level where a square would overflow."""
    sizes, huge = np.abs(numbers), 1e18 if numbers.dtype == np.float32 else 1e150
    sizes[sizes > huge] = huge
    roots = np.square(sizes)
    roots += 1
    sizes += np.sqrt(roots, out=roots)
    return np.copysign(np.log(sizes, out=sizes), numbers, out=sizes)
