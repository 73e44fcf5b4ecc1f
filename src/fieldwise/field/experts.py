"""The built-in classifiers. Each turns points into scores that act as log odds."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from fieldwise.archive import stored
from fieldwise.core.arrays import Array
from fieldwise.field.forest import Forest
from fieldwise.field.geometry import directions, squared_distances, whitening, within_classes

ANCHORS = 1500  # a kernel compares each row with at most this many labelled ones
_ABSENT = -30.0


@stored("linear")
@dataclass(frozen=True)
class Linear:
    slopes: Array
    intercepts: Array

    def scores(self, points: Array) -> Array:
        """Log probabilities, floored so that one overconfident expert cannot veto a class."""
        return np.log(softmax(points @ self.slopes + self.intercepts, axis=1) + 1e-3)


@stored("kernel")
@dataclass(frozen=True)
class Kernel:
    """Ridge regression on the class indicators, with a Gaussian kernel."""

    metric: Array | None
    by_direction: bool
    anchors: Array
    coefficients: Array

    def scores(self, points: Array) -> Array:
        placed = _place(points, self.metric, self.by_direction)
        return np.exp(-squared_distances(placed, self.anchors)) @ self.coefficients


Expert = Linear | Kernel | Forest
DEFAULT_WEIGHTS = np.array([0.15, 0.1, 0.5, 0.15, 0.15, 0.2])


def fit_experts(points: Array, members: Array, seed: int) -> tuple[Expert, ...]:
    means, covariance = within_classes(points, members)
    white = whitening(covariance)
    centres = means @ white
    absent = _ABSENT * (members.sum(axis=0) == 0)
    near, some = points[:ANCHORS], members[:ANCHORS]
    spread = (near @ white).var(axis=0).sum() + 1e-9
    return (
        _logistic(points, members),
        Linear(white @ centres.T, absent - 0.5 * (centres**2).sum(axis=1)),
        Forest.fit(points, members, seed),
        _kernel(near, some, np.array(points.shape[1] ** -0.5), False),
        _kernel(near, some, white / np.sqrt(spread), False),
        _kernel(near, some, None, True),
    )


def _logistic(points: Array, members: Array) -> Linear:
    slopes, intercepts = np.zeros((points.shape[1], members.shape[1])), np.full(members.shape[1], _ABSENT)
    present = np.flatnonzero(members.any(axis=0))
    intercepts[present] = 0
    if len(present) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(max_iter=60).fit(points, members.argmax(axis=1), members.sum(axis=1))
        fitted = present[-len(model.coef_) :]
        slopes[:, fitted], intercepts[fitted] = model.coef_.T, model.intercept_
    return Linear(slopes, intercepts)


def _place(points: Array, metric: Array | None, by_direction: bool) -> Array:
    if by_direction:
        return directions(np.arcsinh(2 * points))
    return np.dot(points, metric)


def _kernel(points: Array, members: Array, metric: Array | None, by_direction: bool) -> Kernel:
    anchors, weights = _place(points, metric, by_direction), members.sum(axis=1)
    gram = np.exp(-squared_distances(anchors, anchors)) + np.diag(0.05 / weights)
    targets = members / weights[:, None] - members.sum(axis=0) / weights.sum()
    factor = linalg.cho_factor(gram, check_finite=False)
    return Kernel(metric, by_direction, anchors, 6 * linalg.cho_solve(factor, targets, check_finite=False))
