"""Check what the user knows about the classes, and put it in class order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes
from fieldwise.errors import InputError


@dataclass(frozen=True)
class Costs:
    """A cost matrix, and the classes that it was given for."""

    classes: Array
    matrix: Array

    @classmethod
    def read(cls, costs: Any, classes: Array) -> "Costs":
        return cls(classes, read_costs(costs, classes))

    def over(self, classes: Array) -> Array:
        """The matrix for these classes. An error to do with one that it was not given for costs as much as any."""
        known = class_codes(classes, self.classes)
        matrix, named = self.matrix.max() * (1 - np.eye(len(classes))), np.flatnonzero(known >= 0)
        matrix[np.ix_(named, named)] = self.matrix[np.ix_(known[named], known[named])]
        return matrix


def read_priors(priors: Any, classes: Array) -> Array | None:
    """Field shares from a mapping by class, or from a sequence in class order. Counts or percentages will do."""
    if priors is None:
        return None
    if hasattr(priors, "items"):
        named = dict(priors.items())
        priors = np.full(len(classes), np.nan)
        priors[_positions(named, classes, "priors")] = _floats(list(named.values()), "priors")
        if np.isnan(priors).any():
            raise InputError(f"The priors give no share for the class {classes[np.isnan(priors)][0].item()!r}.")
    shares = _floats(priors, "priors")
    if shares.shape != classes.shape or (shares < 0).any() or not shares.any():
        raise InputError(f"The priors must be {len(classes)} shares, one a class, none negative and not all zero.")
    return shares / shares.sum()


def read_costs(costs: Any, classes: Array) -> Array:
    """The cost matrix, with true classes as rows and decisions as columns.

    A mapping from (true, decided) pairs changes those cells only: other errors cost one and right answers nothing.
    A frame's columns name the decisions. Its rows are named by its index or, without one, follow the columns.
    """
    matrix = 1 - np.eye(len(classes))
    frame = nw.from_native(costs, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        costs = _pairs(frame, classes)
    if isinstance(costs, Mapping):
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in costs):
            raise InputError("Costs by name need (true class, decided class) pairs as their keys.")
        true, decided = (_positions([pair[side] for pair in costs], classes, "costs") for side in (0, 1))
        matrix[true, decided] = _floats(list(costs.values()), "costs")
    elif costs is not None:
        matrix = _floats(costs, "costs")
    if matrix.shape != (len(classes), len(classes)):
        raise InputError(f"The costs must be a {len(classes)} by {len(classes)} matrix, with true classes as rows.")
    return matrix


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = _floats(sample_weight, "sample weights")
    if weights.shape != (n_rows,) or (weights < 0).any():
        raise InputError(f"The sample weights must be {n_rows} numbers, one a row, and none negative.")
    if not weights.any():
        raise InputError("The sample weights are all zero.")
    return weights


def _pairs(frame: nw.DataFrame[Any], classes: Array) -> Any:
    """A frame of costs as a mapping by pairs of names, or as a matrix if its rows and columns are merely numbered."""
    decided, index, cells = list(frame.columns), nw.maybe_get_index(frame), _floats(frame.to_numpy(), "costs")
    true = decided if index is None or list(index) == list(range(len(frame))) else list(index)
    if true == decided == list(range(len(classes))):
        return cells
    if len(true) != len(cells):
        raise InputError("The costs need a row for each true class, in the order of their columns.")
    if index is not None and (class_codes(np.array(index), classes) >= 0).all():
        true = list(index)
    return {(row, column): cells[i, j] for i, row in enumerate(true) for j, column in enumerate(decided)}


def _floats(values: Any, what: str) -> Array:
    try:
        numbers = np.array(np.asarray(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be numbers.") from error
    if not np.isfinite(numbers).all():
        raise InputError(f"The {what} must be finite numbers.")
    return numbers


def _positions(names: Any, classes: Array, what: str) -> Array:
    labels = np.array(list(names))
    codes = class_codes(labels, classes)
    if (codes < 0).any():
        raise InputError(f"The {what} name {labels[codes < 0][0].item()!r}, which is not one of the classes.")
    return codes
