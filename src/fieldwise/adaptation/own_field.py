"""Tell whether new rows could be from the field that a model knows."""

import numpy as np

from fieldwise.adaptation.comparison import ENOUGH_ROWS, ShiftTest
from fieldwise.adaptation.lost_columns import stuck_columns, usable_columns
from fieldwise.adaptation.mixture import ClassMixture
from fieldwise.core.arrays import Array
from fieldwise.frozen.pool import Frozen

_BEYOND_CHANCE = 3.0  # rows of the same field lie so far less than once in a hundred times
_COMPARED_ROWS = 1000


def distance_between(frozen: Frozen, known: Array, sample: Array) -> float:
    """Székely's energy distance between two random samples of rows, in units of sampling noise."""
    points = frozen.encoding.points(known[:_COMPARED_ROWS])
    return ClassMixture(points, np.ones((len(points), 1))).compare(frozen.encoding.points(sample)).misfit


def is_own_field(frozen: Frozen, field: Array | None, sample: Array) -> bool:
    """A model that has seen too little of a `field` knows the labelled classes, in any shares."""
    if has_lost_columns(frozen, sample):
        return False
    if field is None or len(field) < ENOUGH_ROWS:
        return ShiftTest(frozen).mismatch(sample).misfit <= _BEYOND_CHANCE
    return distance_between(frozen, field, sample) <= _BEYOND_CHANCE


def has_lost_columns(frozen: Frozen, sample: Array) -> bool:
    """Whether these rows have lost a column that the model uses."""
    training = frozen.training
    return not usable_columns(training.rows.values, sample, training.columns.is_text)[frozen.encoding.used].all()


def is_stuck(frozen: Frozen, sample: Array) -> bool:
    """Whether the columns that tell the classes apart are stuck in these rows, which no row shows on its own."""
    stuck = stuck_columns(frozen.checked.values, sample, frozen.training.columns.is_text)
    return bool(stuck.any() and frozen.readability.unreadable(np.zeros((1, len(stuck))), ~stuck)[0])
