"""Use what is known about a row besides its columns: its own priors, its place in a sequence, or its source.

None of this is on by default, as each assumes something that a table does not show. The functions take a fitted
model and rows, and return probabilities in the order of its `classes_`.
"""

from typing import Any

import numpy as np
from scipy.special import softmax

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.geometry import principal_axes, squared_distances, whitening, within_classes
from fieldwise.core.inputs.labels import class_codes, group_codes
from fieldwise.core.inputs.options import read_priors
from fieldwise.errors import InputError
from fieldwise.tracking.chain import LEAST, smoothed, transitions_from, under_priors

_IMAGINED_ROWS = 5.0  # of each class in each source, at the mean of all sources
_STYLE_POWER = 0.3  # Gaussian classes are a rough model, so their evidence is discounted
_STYLE_ROUNDS = 4
_MOST_AXES = 128


def with_priors(model: Any, X: Any, priors: Any) -> Array:
    """The probabilities under each row's own priors, such as the crops that its district grows.

    `priors` has a row for each row and a column for each class: an array in class order, or a frame or mapping with
    the classes as names. Counts will do. A row of gaps has no priors. They take the place of the class shares that
    the model assumes, so they must not come from the columns that it already sees.
    """
    proba = np.asarray(model.predict_proba(X))
    return under_priors(proba, assumed_shares(model), read_row_priors(priors, model.classes_, len(proba)))


def in_order(model: Any, X: Any, transitions: Any = "learn") -> Array:
    """The probabilities of rows that form a sequence, in which each class depends on the one before.

    `transitions` has the chance of each next class (columns) after each class (rows). By default it is learned from
    these rows, without labels. Every row is judged by those after it as well as by those before.
    """
    _require_fitted(model)
    proba, matrix = np.asarray(model.predict_proba(X)), read_transitions(transitions, model.classes_)
    shares = proba.mean(axis=0) if matrix is None else assumed_shares(model)
    if matrix is None:
        matrix = transitions_from(proba[:-1].T @ proba[1:], shares)
    return smoothed(proba, matrix, shares)


def by_source(model: Any, X: Any, sources: Any) -> Array:
    """The probabilities of rows that are known to share a source, such as a writer, a patient or a device.

    A source has a style: it puts each class in a place of its own. That place is estimated from the source's other
    rows, without labels, and a row gains or loses as far as the style suits it better than the field's average does.
    A row with no source keeps its probabilities.
    """
    _require_fitted(model)
    proba, points = np.asarray(model.predict_proba(X)), model.embed(X)
    codes, members = group_codes(sources, len(proba), np.arange(len(proba))), normalise(proba**2)
    if codes is None:
        raise InputError("Give each row's source.")
    if points.shape[1] > _MOST_AXES:
        points = points @ principal_axes(points - points.mean(axis=0), _MOST_AXES, 0)
    means, covariance = within_classes(points, members, 0.1)
    white = whitening(covariance)
    points, means, order = points @ white, means @ white, np.argsort(codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(rows) > 1:
            proba[rows] = _in_style(points[rows], proba[rows], means)
    return proba


def _in_style(points: Array, proba: Array, means: Array) -> Array:
    """EM on one source's class means. No row votes on the mean that it is judged by."""

    def fit(distances: Array) -> Array:
        return softmax(-distances / 2, axis=1) + 1e-5

    usual, styled = fit(squared_distances(points, means)), proba
    for _ in range(_STYLE_ROUNDS):
        members = normalise(styled**2)
        counts = members.sum(axis=0) + _IMAGINED_ROWS
        own = (members.T @ points + _IMAGINED_ROWS * means) / counts[:, None]
        left_out = squared_distances(points, own) * (counts / (counts - members)) ** 2
        styled = normalise(proba * (fit(left_out) / usual) ** _STYLE_POWER)
    return styled


def _require_fitted(model: Any) -> None:
    if not hasattr(model, "held_out_"):
        raise InputError("Context needs a fitted FieldClassifier. Give it your own classifier as `estimator`.")


def assumed_shares(model: Any) -> Array:
    """The class shares that a model's probabilities already count in."""
    if hasattr(model, "diagnosis_"):
        return np.asarray(model.diagnosis_.field_shares)
    _require_fitted(model)
    known = read_priors(model.priors, model.classes_)
    return model.held_out_[1].mean(axis=0) if known is None else known


def read_row_priors(priors: Any, classes: Array, n_rows: int) -> Array:
    """Rows by classes, with NaN throughout a row that has none."""
    table = _by_class(priors, classes, "priors")
    if table.shape != (n_rows, len(classes)):
        raise InputError(f"The priors must have {n_rows} rows and {len(classes)} columns, one a class.")
    given = ~np.isnan(table).all(axis=1)
    wrong = given & ~(np.isfinite(table).all(axis=1) & (table >= 0).all(axis=1) & (table > 0).any(axis=1))
    if wrong.any():
        raise InputError(f"The priors of row {wrong.argmax()} must be all gaps, or shares that are not all zero.")
    return normalise(table)


def read_transitions(transitions: Any, classes: Array) -> Array | None:
    """The matrix in class order, or None if it is to be learned. No step is ever quite ruled out."""
    if isinstance(transitions, str) and transitions == "learn":
        return None
    matrix = _by_class(transitions, classes, "transitions")
    if matrix.shape == (len(classes), len(classes)) and hasattr(transitions, "loc"):
        matrix = matrix[_class_order(list(transitions.index), classes, "transitions")]
    if matrix.shape != (len(classes), len(classes)) or not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise InputError(f"The transitions must be 'learn', or a {len(classes)} by {len(classes)} matrix of chances.")
    return normalise(normalise(matrix) + LEAST)


def _by_class(table: Any, classes: Array, what: str) -> Array:
    """A table of numbers. If its columns have names, they are put in class order."""
    names = getattr(table, "column_names", None) or list(
        getattr(table, "columns", table if isinstance(table, dict) else ())
    )
    order = _class_order(names, classes, what) if names else np.arange(0)
    try:
        return np.array([table[names[j]] for j in order], np.float64).T if names else np.array(table, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be a table of numbers.") from error


def _class_order(names: list[Any], classes: Array, what: str) -> Array:
    codes = class_codes(np.array(names), classes)
    if sorted(codes.tolist()) != list(range(len(classes))):
        raise InputError(f"The {what} must name each of the {len(classes)} classes once, and nothing else.")
    return np.argsort(codes)
