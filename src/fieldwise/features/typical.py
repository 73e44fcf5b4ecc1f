"""The value that stands for a column when a row's own is not to count."""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.kinds.category import UNKNOWN


def typical_values(values: Array, is_category: Array) -> Array:
    """Each column's median, or its commonest category. It is a value that occurs, unless the column has none.

    >>> typical_values(np.array([[1.0, 0.0], [2.0, 2.0], [9.0, 0.0], [np.nan, -1.0]]), np.array([False, True]))
    array([2., 0.])
    """
    known = np.isfinite(values).sum(axis=0)
    typical = np.sort(values, axis=0)[np.minimum(known // 2, len(values) - 1), np.arange(values.shape[1])]
    for j in np.flatnonzero(is_category):
        codes = values[values[:, j] >= 0, j].astype(np.intp)
        typical[j] = np.bincount(codes).argmax() if len(codes) else UNKNOWN if known[j] else np.nan
    return typical
