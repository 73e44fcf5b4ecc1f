"""What the labelled rows say of each category, in columns that have too many for a flag each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from fieldwise.core.arrays import Array
from fieldwise.features.encoding import Encoding
from fieldwise.frozen.labelled import FOLDS, Labelled

_MOST_CLASS_AXES, _MOST_SLOPES, _MOST_MEANS = 32, 8, 8
_CLEARLY = 4.0  # standard errors. Among the many slopes and means, one more
_SCREENED_ROWS = 20_000
_SHARED_VARIANCE = 0.001, 0.9  # the least and the most of a statistic's that its category explains
_NO_POINT = -1


@dataclass(frozen=True)
class Effects:
    """Target encoding of one column: each category's mean of some statistics, shrunk by empirical Bayes.

    A statistic is a function of the row's class, one of its points, or their product. So the means say which classes
    a category has, where its numbers lie, and how its classes depend on them. They stay out of the points, in which
    labelled and field rows are compared, since a labelled row's own label is among them.
    """

    column: int
    of_class: Array
    """Classes by statistics."""
    of_point: Array
    """Which point multiplies each statistic, once `centres` are taken off, or -1."""
    centres: Array
    is_slope: Array
    """Whether the mean is in turn multiplied by the row's point."""
    prior_rows: Array
    table: Array
    """Categories by statistics."""

    @classmethod
    def learn(cls, column: int, rows: Labelled, points: Array, n_numbers: int) -> "Effects":
        """Keep the statistics in which rows of one category clearly agree. A useless column has none."""
        pairs, sample = _Pairs(rows.take(slice(_SCREENED_ROWS)), column), points[:_SCREENED_ROWS]
        axes, codes, centres = _class_axes(rows), rows.codes[:_SCREENED_ROWS], sample.mean(axis=0)
        classes = np.arange(axes.shape[1] if pairs.agreement(axes[codes], jointly=True)[0] > _CLEARLY else 0)
        by_axis = np.array([pairs.agreement(axis[codes, None] * (sample - centres)) for axis in axes.T[:_MOST_SLOPES]])
        slope_axes, slope_points = np.unravel_index(_clearest(by_axis.ravel(), _MOST_SLOPES), by_axis.shape)
        means = _clearest(pairs.agreement(sample[:, :n_numbers]), _MOST_MEANS)

        of_class = np.hstack([axes[:, classes], axes[:, slope_axes], np.ones((len(axes), len(means)))])
        of_point = np.r_[np.full(len(classes), _NO_POINT), slope_points, means]
        is_slope = np.repeat([False, True, False], [len(classes), len(slope_axes), len(means)])
        statistics = of_class[codes] * _factors(sample, of_point, centres[of_point])
        spread = np.sqrt(np.mean(statistics**2, axis=0))
        shared = pairs.covariance(statistics / spread)
        shared[classes] = shared[classes].sum() / axes.shape[1]  # a rare class says too little of its own
        prior_rows = 1 / np.clip(shared, *_SHARED_VARIANCE) - 1
        table = np.zeros((int(np.nanmax(rows.values[:, column])) + 1, len(of_point)))
        effects = cls(column, of_class / spread, of_point, centres[of_point], is_slope, prior_rows, table)
        return effects.refitted(rows, points)

    def refitted(self, rows: Labelled, points: Array) -> "Effects":
        """The same statistics, with the means of these rows alone."""
        members = _members(rows.values[:, self.column], rows.weights, len(self.table))
        statistics = self.of_class[rows.codes] * _factors(points, self.of_point, self.centres)
        sums = members @ (statistics - np.average(statistics, axis=0, weights=rows.weights))
        return replace(self, table=sums / (members.sum(axis=1)[:, None] + self.prior_rows))

    def __call__(self, values: Array, points: Array) -> Array:
        """A gap or an unknown category has no effect."""
        cells = values[:, self.column]
        known = (cells >= 0) & (cells < len(self.table))
        means = self.table[np.where(known, cells, 0).astype(np.intp)] * known[:, None]
        return means * _factors(points, np.where(self.is_slope, self.of_point, _NO_POINT), self.centres)

    def cross_fitted(self, rows: Labelled, points: Array) -> Array:
        """Each labelled row's effects from the other folds. Its own label would make them look better than they are."""
        effects = np.zeros((len(rows), len(self.of_point)))
        for fold in np.unique(rows.folds):
            if not (held := rows.folds == fold).all():
                effects[held] = self.refitted(rows.take(~held), points[~held])(rows.values[held], points[held])
        return effects


def learn_effects(rows: Labelled, encoding: Encoding) -> tuple[Effects, ...]:
    if not len(encoding.many_categories):
        return ()
    points = encoding.points(rows.values)
    learned = (Effects.learn(int(column), rows, points, len(encoding.numbers)) for column in encoding.many_categories)
    return tuple(effects for effects in learned if len(effects.of_point))


@dataclass(frozen=True)
class Inputs:
    """What the experts see of a row: its points, and then the effects of its categories."""

    encoding: Encoding
    effects: tuple[Effects, ...]

    def __call__(self, values: Array, precision: Any = np.float64) -> Array:
        points = self.encoding.points(values, precision)
        return np.hstack([points, *(each(values, points) for each in self.effects)]) if self.effects else points

    @property
    def without_vectors(self) -> "Inputs":
        return Inputs(self.encoding.without_vectors, self.effects)

    def to_learn_from(self, rows: Labelled) -> Array:
        points = self.encoding.points(rows.values)
        return np.hstack([points, *(each.cross_fitted(rows, points) for each in self.effects)])

    def refitted(self, rows: Labelled) -> "Inputs":
        if not self.effects:
            return self
        points = self.encoding.points(rows.values)
        return replace(self, effects=tuple(each.refitted(rows, points) for each in self.effects))


class _Pairs:
    """Sums over the pairs of rows that share a category but not a fold, and so not a group either.

    Each pair counts by the inverse of its category's rows, so that a few large categories do not speak for all.
    """

    def __init__(self, rows: Labelled, column: int) -> None:
        cells, ones = rows.values[:, column], np.ones(len(rows))
        n_categories = int(np.fmax.reduce(cells, initial=0)) + 1
        whole = _members(cells, ones, n_categories)
        by_fold = _members(cells * FOLDS + rows.folds, ones, n_categories * FOLDS)
        members, shares = scipy.sparse.vstack([whole, by_fold], "csr"), 1 / np.maximum(whole.sum(axis=1), 1)
        filled = np.flatnonzero(members.sum(axis=1))
        self._members, self._weights = members[filled], rows.weights
        self._shares = np.r_[shares, -np.repeat(shares, FOLDS)][filled]  # all pairs, less those within a fold

    def agreement(self, statistics: Array, *, jointly: bool = False) -> Array:
        """How far each statistic agrees within categories, in standard errors: a self-normalised U-statistic."""
        deviations = self._deviations(statistics)
        total = self._products(deviations, self._shares)
        variance = 2 * self._products(deviations**2, self._shares * np.abs(self._shares))
        if jointly:
            total, variance = total.sum(keepdims=True), variance.sum(keepdims=True)
        return total / np.sqrt(np.maximum(variance, 0) + 1e-9)

    def covariance(self, statistics: Array) -> Array:
        """That of two rows of one category, which is the variance of the categories' true means."""
        count = self._products(self._weights[:, None], self._shares) + 1e-9
        return self._products(self._deviations(statistics), self._shares) / count

    def _deviations(self, statistics: Array) -> Array:
        return (statistics - self._weights @ statistics / self._weights.sum()) * self._weights[:, None]

    def _products(self, cells: Array, shares: Array) -> Array:
        return shares @ (self._members @ cells) ** 2


def _members(cells: Array, weights: Array, n_categories: int) -> Any:
    """Categories by rows: each row's weight, in the line of its category."""
    known = np.flatnonzero(cells >= 0)
    return scipy.sparse.csr_array((weights[known], (cells[known].astype(np.intp), known)), (n_categories, len(cells)))


def _class_axes(rows: Labelled) -> Array:
    """Classes by axes: their centred indicators or, if there are many, a random projection of those."""
    ranks = np.argsort(np.argsort(np.unique(rows.codes, return_index=True)[1]))  # the classes' names leave no trace
    axes = np.eye(len(ranks), 1 if len(ranks) == 2 else len(ranks))
    if len(ranks) > _MOST_CLASS_AXES:
        axes = np.linalg.qr(np.random.default_rng(0).normal(size=(len(ranks), _MOST_CLASS_AXES)))[0]
    return axes[ranks] - rows.shares @ axes[ranks]


def _clearest(agreement: Array, most: int) -> Array:
    best = np.argsort(-agreement, kind="stable")[:most]
    return best[agreement[best] > _CLEARLY + 1]


def _factors(points: Array, of_point: Array, centres: Array) -> Array:
    return np.where(of_point == _NO_POINT, 1.0, points[:, of_point] - centres)
