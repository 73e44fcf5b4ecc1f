"""Tell equal rows from different ones, quickly."""

import numpy as np

from fieldwise.core.arrays import Array


def canonical(values: Array) -> Array:
    """The values with one pattern of bits for every zero, and one for every missing value."""
    return np.ascontiguousarray(np.where(np.isnan(values), np.inf, values + 0.0))


def row_keys(values: Array) -> Array:
    """A 64-bit hash that equal rows share.

    Each cell is mixed with its column's number, and the results are summed.

    >>> keys = row_keys(np.array([[0.0, 1.0], [1.0, 0.0], [-0.0, 1.0]]))
    >>> (keys == keys[0]).tolist()
    [True, False, True]
    """
    bits = canonical(values).view(np.uint64)
    bits += np.arange(1, values.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return mixed(bits).sum(axis=1)


def mixed(bits: Array) -> Array:
    """The finaliser of SplitMix64, in place."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def occurrences(keys: Array, among: Array) -> Array:
    """How often each key is found among the others."""
    ordered = np.sort(among)
    return ordered.searchsorted(keys, "right") - ordered.searchsorted(keys)


def positions_among(keys: Array, among: Array) -> Array:
    """Where each key is first found among the others, which must hold it."""
    order = np.argsort(among, kind="stable")
    return order[among[order].searchsorted(keys)]
