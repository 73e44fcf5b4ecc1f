"""How the field differs from the labelled rows, before anything is corrected."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldwise.adaptation.mixture import ClassMixture, Mismatch
from fieldwise.adaptation.shares import estimate_shares
from fieldwise.core.arrays import Array, one_hot
from fieldwise.core.geometry import class_means, directions
from fieldwise.core.moments import Moments
from fieldwise.core.neighbours import Search
from fieldwise.features.category import UNKNOWN
from fieldwise.features.encoding import expected_unknown
from fieldwise.frozen.experts import ANCHORS
from fieldwise.frozen.pool import Frozen

ENOUGH_ROWS = 30  # fewer field rows show neither clusters nor a column's spread
_COMPARED_ROWS = 600
_MOVED_MISFIT = 0.8
_MOVED_STANDARD_ERRORS = 5.0
_EMPTIER = 0.4
_OVERSHOOT = 2.0  # standard deviations of a class


@dataclass(frozen=True)
class Distance:
    """How much further field rows lie from the nearest labelled row than labelled rows do, as a log ratio."""

    excess: float
    standard_error: float
    local_excess: float
    """The same against that labelled row's own neighbourhood, which allows for places where rows are sparse."""


class ShiftTest:
    """The labelled rows, ready to be compared with a field whose rows are in random order."""

    def __init__(self, frozen: Frozen) -> None:
        self.frozen = frozen
        self.labelled = frozen.checked.take(slice(ANCHORS))
        self.held_out = frozen.held_out[:ANCHORS]
        self.points = frozen.encoding.points(self.labelled.values)
        self._mixture = ClassMixture(self.points, self.labelled.members)
        self._search = Search(self.points)
        neighbours, apart = self._search.nearest(self.points, 3, same=True)
        self._floor = 0.01 * apart[:, 0].mean() + 1e-9
        codes, logs = self.labelled.codes, 0.5 * np.log(apart[:, 0] + self._floor)
        around = 0.5 * np.log(apart.mean(axis=1) + self._floor)
        self._usual_nearby = around + np.mean(logs - around[neighbours[:, 0]])
        by_class = np.bincount(codes, logs, self.labelled.n_classes) + logs.mean()
        self._usual = (by_class / (np.bincount(codes, minlength=len(by_class)) + 1))[codes]
        self._variance = 2 * np.var(logs - self._usual) / len(logs)

    def mismatch(self, field: Array) -> Mismatch:
        return self._mixture.compare(self.frozen.encoding.points(field[:_COMPARED_ROWS]))

    def gaps(self, points: Array) -> tuple[Array, Array]:
        """Each point's distance to the nearest labelled row, and its log ratio to what is usual in that row's class."""
        found, apart, logs = self._nearest(points)
        return apart, logs - self._usual[found]

    def distance(self, points: Array) -> Distance:
        found, _, logs = self._nearest(points[:_COMPARED_ROWS])
        excess, local = logs - self._usual[found], logs - self._usual_nearby[found]
        # A handful of rows says little of its own spread, so the labelled rows' stands in.
        spread = max(excess.var(), self._variance * len(self.points) / 2)
        error = np.sqrt(self._variance + spread / len(excess) + 1e-9)
        return Distance(float(excess.mean()), float(error), float(local.mean()))

    def spread(self, points: Array, decided: Array) -> float:
        """The log of the spread within the decided classes, over the spread within the same labelled classes."""
        members = one_hot(decided, self.labelled.n_classes)
        return float(np.log(_scatter(points, members).sum() / (members.sum(axis=0) @ self._spreads + 1e-6) + 0.01))

    def overshoot(self, points: Array, decided: Array) -> float:
        """The surplus share of rows that lie well beyond their decided class, on the side away from the other classes.

        A drift that carries the rows of one class past it carries as many of another class into it, and those look
        flawless.
        """
        axes, limits, usual = self._far_sides
        return max(float(np.mean(np.einsum("ij,ij->i", points, axes[decided]) > limits[decided])) - usual, 0.0)

    def _nearest(self, points: Array) -> tuple[Array, Array, Array]:
        """Each point's nearest labelled row, the distance to it, and the log of that."""
        found, squared = (column[:, 0] for column in self._search.nearest(points, 1))
        return found, np.sqrt(squared), 0.5 * np.log(squared + self._floor)

    @cached_property
    def _spreads(self) -> Array:
        counts, scatter = self.labelled.counts, _scatter(self.points, self.labelled.members)
        return (scatter + 2 * scatter.sum() / max(len(self.labelled) - len(counts), 1)) / (counts + 1)

    @cached_property
    def _far_sides(self) -> tuple[Array, Array, float]:
        """Each class's axis away from the others, where on it the class ends, and the labelled share beyond that."""
        codes, n_classes = self.labelled.codes, self.labelled.n_classes
        means, counts = class_means(self.points, self.labelled.members), np.bincount(codes, minlength=n_classes)
        residuals = self.points - means[codes]
        scale = np.sqrt((residuals**2).mean(axis=0) + 0.1)
        axes = directions((means - means[counts > 0].mean(axis=0)) / scale) / scale
        along = np.einsum("ij,ij->i", residuals, axes[codes])
        pooled = along @ along / max(len(codes) - n_classes, 1)
        reach = _OVERSHOOT * np.sqrt((np.bincount(codes, along**2, n_classes) + 4 * pooled) / (counts + 3)) + 1e-9
        return axes, np.einsum("ij,ij->i", means, axes) + reach, float(np.mean(along > reach[codes]))


def _scatter(points: Array, members: Array) -> Array:
    return Moments.of(points, members, diagonal=True).scatter.sum(axis=1)


@dataclass(frozen=True)
class Shift:
    """What the test found in a random sample of the field. The corrections start from this."""

    test: ShiftTest
    field: Array
    points: Array
    proba: Array
    """The frozen model's."""
    mismatch: Mismatch
    distance: Distance
    on_vectors: bool
    """Whether the frozen model's decisions rest mainly on vectors."""
    shares: Array | None = None
    """The field's class shares, if they are not known and there are rows enough to estimate them."""
    shares_changed: float = 0.0
    suggested_shares: Array | None = None
    """If the field is known to be a new source, the shares that the labelled sources suggest for it."""

    @classmethod
    def find(cls, frozen: Frozen, field: Array, suggested_shares: Array | None = None) -> "Shift":
        test, points = ShiftTest(frozen), frozen.encoding.points(field)
        # Sources are compared by their candidates, so all of them must get the same ones.
        is_source = suggested_shares is not None
        on_vectors = bool(frozen.encoding.vectors) and (is_source or frozen.rests_on_vectors(field[:_COMPARED_ROWS]))
        found = frozen.proba(field), test.mismatch(field), test.distance(points)
        shift = cls(test, field, points, *found, on_vectors, suggested_shares=suggested_shares)
        if not shift.enough or frozen.training.priors is not None:
            return shift
        members, misfit = test.labelled.members, shift.mismatch.misfit
        estimate = estimate_shares(shift.proba, test.held_out, members, misfit, on_vectors=on_vectors)
        return replace(shift, shares=estimate.shares, shares_changed=estimate.changed)

    @property
    def frozen(self) -> Frozen:
        return self.test.frozen

    @property
    def enough(self) -> bool:
        return len(self.field) >= ENOUGH_ROWS

    @property
    def moved(self) -> bool:
        """Whether no mixture of the labelled classes explains the field, as a whole or row by row."""
        far = self.distance.excess > _MOVED_STANDARD_ERRORS * self.distance.standard_error
        return self.mismatch.misfit > _MOVED_MISFIT or far or self.suggested_shares is not None

    @property
    def among_labelled(self) -> bool:
        """Whether the rows lie where labelled rows do, like a part of the same population."""
        return self.distance.local_excess < 0 and self.suggested_shares is None


def usable_columns(labelled: Array, field: Array, is_text: Array) -> Array:
    """The columns that the field still has. Filling in for the others would pass a guess off as a measurement.

    A column is lost if it is much emptier in the field, mostly holds new categories, or is stuck at a new value.
    """
    lost = np.isnan(field) | (is_text & (field == UNKNOWN))
    usual = np.isnan(labelled).mean(axis=0) + expected_unknown(labelled, is_text)
    emptier = lost.sum(axis=0) / max(len(field), ENOUGH_ROWS) - usual > _EMPTIER
    low, high = np.fmin.reduce(field), np.fmax.reduce(field)
    stuck = (low == high) & ((low < np.fmin.reduce(labelled)) | (high > np.fmax.reduce(labelled)))
    usable = ~(emptier | (stuck & ~is_text & (len(field) >= ENOUGH_ROWS)))
    return usable if usable.any() else ~usable
