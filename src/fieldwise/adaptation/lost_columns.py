"""Which columns a field has lost."""

import numpy as np

from fieldwise.adaptation.comparison import ENOUGH_ROWS
from fieldwise.core.arrays import Array
from fieldwise.features.encoding import expected_unknown
from fieldwise.features.kinds.category import UNKNOWN

_EMPTIER, _RARE_VALUE = 0.4, 0.04


def usable_columns(labelled: Array, field: Array, is_text: Array) -> Array:
    """The columns that the field still has. Filling in for the others would pass a guess off as a measurement.

    A column is lost if it is much emptier in the field, mostly holds new categories, or is stuck.
    """
    lost = np.isnan(field) | (is_text & (field == UNKNOWN))
    usual = np.isnan(labelled).mean(axis=0) + expected_unknown(labelled, is_text)
    emptier = lost.sum(axis=0) / max(len(field), ENOUGH_ROWS) - usual > _EMPTIER
    usable = ~(emptier | stuck_columns(labelled, field, is_text))
    return usable if usable.any() else ~usable


def stuck_columns(labelled: Array, field: Array, is_text: Array) -> Array:
    """Numbers that have one value throughout, which is rare among the labelled rows.

    A common value, such as one year of ten, marks a part of the population.
    """
    low, high = np.fmin.reduce(field), np.fmax.reduce(field)
    return (low == high) & (np.mean(labelled == low, axis=0) < _RARE_VALUE) & ~is_text & (len(field) >= ENOUGH_ROWS)
