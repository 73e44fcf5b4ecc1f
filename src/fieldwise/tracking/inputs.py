"""Check each row's own priors, and the transitions between classes, and put them in class order."""

from typing import Any

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.inputs.labels import class_codes
from fieldwise.errors import InputError
from fieldwise.tracking.chain import LEAST


def read_row_priors(priors: Any, classes: Array, n_rows: int) -> Array:
    """Rows by classes, with NaN throughout a row that has none."""
    table = _by_class(priors, classes, "priors")
    if table.shape != (n_rows, len(classes)):
        raise InputError(f"The priors must have {n_rows} rows and {len(classes)} columns, one a class.")
    given = ~np.isnan(table).all(axis=1)
    wrong = given & ~(np.isfinite(table).all(axis=1) & (table >= 0).all(axis=1) & (table > 0).any(axis=1))
    if wrong.any():
        raise InputError(f"The priors of row {wrong.argmax()} must all be missing, or be shares that are not all zero.")
    return normalise(table)


def read_transitions(transitions: Any, classes: Array) -> Array | None:
    """The matrix in class order, or None if it is to be learned. No step is ever quite ruled out.

    A frame's rows are named by its index or, without one, follow its columns, as those of costs do.
    """
    if isinstance(transitions, str) and transitions == "learn":
        return None
    matrix = _by_class(transitions, classes, "transitions")
    index = list(transitions.index) if hasattr(transitions, "loc") else []
    only_numbered = index == list(range(len(index))) and (class_codes(np.arange(len(classes)), classes) < 0).any()
    rows = index if index and not only_numbered else _column_names(transitions)
    if rows and matrix.shape == (len(classes), len(classes)):
        matrix = matrix[_class_order(rows, classes, "transitions")]
    if matrix.shape != (len(classes), len(classes)) or not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise InputError(f"The transitions must be 'learn', or {len(classes)} by {len(classes)} probabilities.")
    if np.allclose(matrix.sum(axis=0), 1, atol=0.011) and not np.allclose(matrix.sum(axis=1), 1, atol=0.05):
        raise InputError(
            "The transitions' columns add up to one, and their rows do not. Transpose them: a row is the class "
            "before, and a column, or the key of a dict, is the next."
        )
    return normalise(normalise(matrix) + LEAST)


def _by_class(table: Any, classes: Array, what: str) -> Array:
    """A table of numbers. If its columns have names, they are put in class order."""
    names = _column_names(table)
    order = _class_order(names, classes, what) if names else np.arange(0)
    try:
        return np.array([table[names[j]] for j in order], np.float64).T if names else np.array(table, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be a table of numbers.") from error


def _column_names(table: Any) -> list[Any]:
    return list(table if isinstance(table, dict) else getattr(table, "column_names", getattr(table, "columns", ())))


def _class_order(names: list[Any], classes: Array, what: str) -> Array:
    codes = class_codes(np.array(names), classes)
    if sorted(codes.tolist()) != list(range(len(classes))):
        raise InputError(f"The {what} must name each of the {len(classes)} classes once, and nothing else.")
    return np.argsort(codes)
