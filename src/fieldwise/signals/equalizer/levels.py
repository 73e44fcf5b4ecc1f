"""The amplitudes that carry symbols: `levels` of them, evenly spaced from -1 to 1 and numbered from 0."""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError

MAX_LEVELS = 16
# A miss averages 0.5 when the eye is shut. It reaches this value at about 1% (two levels) to 3% of symbol errors.
LOCKED_MISS = 0.35


def amplitudes(symbols: Array, levels: int) -> Array:
    """The amplitude of each symbol."""
    return np.asarray(symbols, dtype=np.float64) * (2 / (levels - 1)) - 1


def nearest(values: Array, levels: int) -> Array:
    """The symbol nearest to each value."""
    return np.clip(np.rint((values + 1) * (levels - 1) / 2), 0, levels - 1).astype(np.int8)


def misses(values: Array, levels: int) -> Array:
    """How far each value is from the nearest level, where 1 is as far as a threshold, and the most that counts."""
    return np.minimum(np.abs(values - amplitudes(nearest(values, levels), levels)) * (levels - 1), 1)


def mean_power(levels: int) -> float:
    """The mean squared amplitude when all symbols are equally common."""
    return (levels + 1) / (3 * (levels - 1))


def number_symbols(written: Array, levels: int | None = None) -> tuple[Array, int]:
    """Symbols as numbers from 0, and the number of levels, whether they were written so or as amplitudes.

    >>> number_symbols(np.array([-3, 3, 1, -1]))
    (array([0, 3, 2, 1]), 4)
    """
    distinct = np.unique(written)
    if levels and np.isin(distinct, np.arange(levels)).all():
        return written.astype(np.intp), levels
    if len(distinct) < 2:
        raise InputError("The training symbols are all the same. They must vary.")
    levels = levels or round(min(np.ptp(distinct) / np.diff(distinct).min(), MAX_LEVELS)) + 1
    numbers = (written - distinct[0]) / np.ptp(distinct) * (levels - 1)
    if levels > MAX_LEVELS or np.abs(numbers - np.rint(numbers)).max() > 0.1:
        raise InputError("The training symbols do not lie on evenly spaced levels. Number them from 0 at the lowest.")
    return np.rint(numbers).astype(np.intp), levels
