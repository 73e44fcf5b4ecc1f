"""Use what is known about a row besides its columns: its own priors, its place in a sequence, or its source.

None of this is on by default, as each assumes something that a table does not show. The functions take a fitted
model and rows, and return probabilities in the order of its `classes_`. docs/context.md has an example of each.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.geometry import principal_axes, squared_distances, whitening, within_classes
from fieldwise.core.inputs.aliases import (
    LabelsLike,
    PriorsLike,
    TableLike,
)
from fieldwise.core.inputs.labels import group_codes
from fieldwise.core.inputs.options import read_priors
from fieldwise.errors import InputError
from fieldwise.field.classifier import FieldClassifier
from fieldwise.tracking.chain import smoothed, transitions_from, under_priors
from fieldwise.tracking.inputs import read_row_priors, read_transitions

_PSEUDO_COUNT = 5.0  # rows of each class in each source, at the mean of all sources
_STYLE_POWER = 0.3  # Gaussian classes are a rough model, so their evidence is discounted
_STYLE_ROUNDS = 4
_MOST_AXES = 128


def with_priors(model: FieldClassifier, X: TableLike, priors: PriorsLike) -> Array:
    """The probabilities under each row's own priors, such as the crops that its district grows, by Bayes' rule.

    Parameters
    ----------
    priors : rows by classes, as an array in class order, or a frame or mapping with the classes as names. Counts will
        do, and a row of missing values has no priors. They take the place of the class shares that the model assumes,
        so they must not come from the columns that it already sees.

    Examples
    --------
    >>> model = FieldClassifier().fit([[0], [1], [8], [9]], ["a", "a", "b", "b"])
    >>> with_priors(model, [[4], [4]], {"a": [1, 0], "b": [0, 1]}).round().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    proba = np.asarray(model.predict_proba(X))
    return under_priors(proba, assumed_shares(model), read_row_priors(priors, model.classes_, len(proba)))


def in_order(model: FieldClassifier, X: TableLike, transitions: Literal["learn"] | ArrayLike = "learn") -> Array:
    """The probabilities of rows that form a sequence, in which each class depends on the one before.

    This is the forward-backward algorithm of a hidden Markov model, so the rows after a row count too.

    Parameters
    ----------
    transitions : the probability of each next class (columns) after each class (rows). By default it is learned from
        these rows, without labels.
    """
    _require_fitted(model)
    proba, matrix = np.asarray(model.predict_proba(X)), read_transitions(transitions, model.classes_)
    shares = proba.mean(axis=0) if matrix is None else assumed_shares(model)
    if matrix is None:
        matrix = transitions_from(proba[:-1].T @ proba[1:], shares)
    return smoothed(proba, matrix, shares)


def by_source(model: FieldClassifier, X: TableLike, sources: LabelsLike) -> Array:
    """The probabilities of rows that are known to share a source, such as a writer, a patient or a device.

    A source has a style: it puts each class in a place of its own. EM estimates that place from the source's other
    rows, without labels, and a row gains or loses as far as the style suits it better than the field's average does.

    Parameters
    ----------
    sources : each row's source. A row with none keeps its probabilities.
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
        counts = members.sum(axis=0) + _PSEUDO_COUNT
        own = (members.T @ points + _PSEUDO_COUNT * means) / counts[:, None]
        left_out = squared_distances(points, own) * (counts / (counts - members)) ** 2
        styled = normalise(proba * (fit(left_out) / usual) ** _STYLE_POWER)
    return styled


def _require_fitted(model: FieldClassifier) -> None:
    if not hasattr(model, "held_out_"):
        raise InputError("Context needs a fitted FieldClassifier. Give it your own classifier as `estimator`.")


def assumed_shares(model: FieldClassifier) -> Array:
    """The class shares that a model's probabilities already count in."""
    if hasattr(model, "diagnosis_"):
        return np.asarray(model.diagnosis_.field_shares)
    _require_fitted(model)
    known = read_priors(model.priors, model.classes_)
    return model.held_out_[1].mean(axis=0) if known is None else known
