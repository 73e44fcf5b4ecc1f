"""The built-in classifiers. Each turns points into scores that act as log odds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeGuard

import numpy as np
import scipy

from fieldwise.core.arrays import Array, arcsinh
from fieldwise.core.derived import Caching
from fieldwise.core.discriminant import Discriminant
from fieldwise.core.geometry import LowRankWhitening, directions, squared_distances, whitened_classes
from fieldwise.core.kernels.sums import KernelSums, Product
from fieldwise.frozen.experts import Member, Reads
from fieldwise.frozen.experts.forest import Forest

ANCHORS = 1500  # a kernel compares each row with at most this many labelled ones
_ABSENT = -30.0
REGRESSION_ODDS = 6.0  # turns a regression on zeros and ones into about the scale of log odds


@dataclass(frozen=True)
class Linear:
    discriminant: Discriminant
    floor: float = 1e-3

    reads, knows_shares = Reads.POINTS, False

    def scores(self, points: Array) -> Array:
        """Log probabilities, floored so that one overconfident expert cannot veto a class."""
        return np.log(self.discriminant.proba(points) + self.floor)


@dataclass(frozen=True)
class Kernel(Caching):
    """Ridge regression on the class indicators, with a Gaussian kernel."""

    metric: Array | LowRankWhitening | None
    """A scale for each column, or a matrix, or None to compare directions alone."""
    anchors: Array
    coefficients: Array

    reads, knows_shares = Reads.POINTS, True

    @classmethod
    def fit(cls, points: Array, members: Array, metric: Array | LowRankWhitening | None, ridge: float) -> "Kernel":
        anchors, members = _place(points[:ANCHORS], metric), members[:ANCHORS]
        weights = members.sum(axis=1)
        gram = squared_distances(anchors, anchors)
        np.exp(np.negative(gram, out=gram), out=gram)
        gram[np.diag_indices(len(gram))] += ridge / weights
        targets = members / weights[:, None] - members.sum(axis=0) / weights.sum()
        factor = scipy.linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
        return cls(metric, anchors, REGRESSION_ODDS * scipy.linalg.cho_solve(factor, targets, check_finite=False))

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
        if metric is not None and metric.ndim == 2:
            return Product(metric)
        return lambda points: _place(points, metric)


def fit_experts(points: Array, members: Array, seed: int, *, plenty: bool) -> list[Member]:
    """Trees, two linear rules and three kernels."""
    counts = members.sum(axis=0)
    means, white = whitened_classes(points, members, seed)
    spread = points.var(axis=0) + 1e-6
    between = counts @ (means - points.mean(axis=0)) ** 2 / counts.sum()
    within = np.maximum(spread - between, 0) + 0.1 * spread
    # How well each column alone tells the classes apart, beyond what chance would give it.
    chance = (len(counts) - 1) / len(points)
    relevance = np.maximum(between / within - chance, 0)
    relevance += 0.1 * relevance.mean() + 1e-6
    credible = points.mean(axis=0) + (means - points.mean(axis=0)) * relevance / (relevance + chance)
    residuals = points[:300] - means[members[:300].argmax(axis=1)]
    absent, whitening = _ABSENT * (counts == 0), white / np.sqrt((points[:ANCHORS] @ white).var(axis=0).sum() + 1e-9)
    return [
        Member(Forest.fit(points, members, seed, deep=plenty), 0.4),
        Member(Linear(Discriminant.of(means, white, absent)), 0.1),
        Member(Linear(Discriminant.of(credible, (within * redundancy(residuals)) ** -0.5, absent)), 0.1),
        Member(Kernel.fit(points, members, np.sqrt(relevance / relevance.sum() / spread), ridge=0.5), 0.3),
        Member(Kernel.fit(points, members, whitening, ridge=0.05), 0.15),
        Member(Kernel.fit(points, members, None, ridge=0.05), 0.25),
    ]


def redundancy(residuals: Array) -> float:
    """How many times over a rule that takes the columns as independent counts the same evidence."""
    scaled = residuals / (np.sqrt((residuals**2).sum(axis=0)) + 1e-6)
    n_rows, n_columns = residuals.shape
    return max(1.0, ((scaled @ scaled.T) ** 2).sum() / n_columns - n_columns / n_rows)


def _place(points: Array, metric: Array | LowRankWhitening | None) -> Array:
    if metric is None:
        return directions(arcsinh(2 * points))
    return points * metric if _is_diagonal(metric) else points @ metric


def _is_diagonal(metric: Array | LowRankWhitening) -> TypeGuard[Array]:
    return metric.ndim == 1
