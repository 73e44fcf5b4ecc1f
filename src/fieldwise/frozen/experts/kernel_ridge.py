"""Kernel ridge regression on the class indicators, with a Gaussian kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from fieldwise.core.arrays import Array, arcsinh, one_hot
from fieldwise.core.derived import Caching
from fieldwise.core.geometry import LowRankWhitening, class_means, directions, squared_distances
from fieldwise.core.kernels.sums import KernelSums, Product
from fieldwise.frozen.experts import Reads

ANCHORS = 1500  # a row is compared with at most this many labelled ones
REGRESSION_ODDS = 6.0  # turns a regression on zeros and ones into about the scale of log odds
_ROWS_AN_ANCHOR = 12  # the most that a regression learns from
_LLOYD_STEPS = 2
_TIE = 1e-10  # so that rounding never chooses between centres that are equally near
_JITTER = 1e-3  # keeps the coefficients small enough for sums in single precision

Metric = Array | LowRankWhitening | None
"""A scale for each column, or a matrix, or None to compare directions alone."""


@dataclass(frozen=True)
class Kernel(Caching):
    metric: Metric
    anchors: Array
    coefficients: Array

    reads, knows_shares = Reads.POINTS, True

    @classmethod
    def fit(cls, points: Array, members: Array, metric: Metric, ridge: float) -> "Kernel":
        """Exactly, from the first rows."""
        anchors, members = _place(points[:ANCHORS], metric), members[:ANCHORS]
        gram = _gaussian(anchors, anchors)
        gram[np.diag_indices(len(gram))] += ridge / members.sum(axis=1)
        return cls(metric, anchors, _coefficients(gram, _targets(members)))

    @classmethod
    def reduced(cls, points: Array, members: Array, metric: Metric, ridge: float, n_anchors: int) -> "Kernel":
        """By the Nyström method, with each class's k-means centres as anchors (Zhang, Tsang and Kwok, 2008)."""
        if len(points) <= n_anchors or n_anchors >= ANCHORS:
            return cls.fit(points, members, metric, ridge)
        placed, members = _place(points[: _ROWS_AN_ANCHOR * n_anchors], metric), members[: _ROWS_AN_ANCHOR * n_anchors]
        codes, weights = members.argmax(axis=1), members.sum(axis=1)
        sizes = np.bincount(codes[:n_anchors])
        own = ((codes == code, sizes[code]) for code in np.flatnonzero(sizes))
        anchors = np.vstack([_centres(placed[rows], weights[rows], size) for rows, size in own])
        root = np.sqrt(weights)[:, None]
        design = _gaussian(placed, anchors) * root
        gram = design.T @ design + ridge * (_gaussian(anchors, anchors) + _JITTER * np.eye(len(anchors)))
        return cls(metric, anchors, _coefficients(gram, design.T @ (root * _targets(members))))

    def scores(self, points: Array) -> Array:
        """Good to about 1e-4, as the sums are in single precision."""
        return self._sums(self._place_alone(points))

    @cached_property
    def _sums(self) -> KernelSums:
        return KernelSums(self.anchors, self.coefficients)

    @cached_property
    def _place_alone(self) -> Callable[[Array], Array]:
        """`_place` without BLAS, whose last digits depend on the other rows and could tip a rounding to single."""
        metric = self.metric
        if isinstance(metric, LowRankWhitening):
            onto, back = Product(metric.axes), Product(metric.axes.T)
            return lambda points: metric.scale * (points - back(onto(points)))
        if metric is None:
            return lambda points: _place(points.astype(np.float32), None)
        return Product(metric) if metric.ndim == 2 else lambda points: points * metric


def _place(points: Array, metric: Metric) -> Array:
    if metric is None:
        return directions(arcsinh(2 * points))
    return points * metric if isinstance(metric, np.ndarray) and metric.ndim == 1 else points @ metric


def _gaussian(some: Array, others: Array) -> Array:
    distances = squared_distances(some, others)
    return np.exp(np.negative(distances, out=distances), out=distances)


def _targets(members: Array) -> Array:
    return members / members.sum(axis=1)[:, None] - members.sum(axis=0) / members.sum()


def _coefficients(gram: Array, targets: Array) -> Array:
    factor = scipy.linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return REGRESSION_ODDS * scipy.linalg.cho_solve(factor, targets, check_finite=False)


def _centres(points: Array, weights: Array, size: int) -> Array:
    """A few steps of k-means from the first rows. A centre that loses all its rows is dropped."""
    centres = points[:size]
    for _ in range(_LLOYD_STEPS):
        distances = squared_distances(points, centres) + _TIE * np.arange(len(centres))
        members = one_hot(distances.argmin(axis=1), len(centres)) * weights[:, None]
        centres = class_means(points, members)[members.any(axis=0)]
    return centres
