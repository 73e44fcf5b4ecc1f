"""Three hypotheses on a stream, called readings: no shift, a shift of the columns, and a shift of each class.

Each reading moves a row back to where it would have lain among the labelled rows, and asks the frozen model. So the
labels stay in charge of the rule, and the stream only says how it has moved.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.discriminant import Discriminant
from fieldwise.core.geometry import shrunk, whitening
from fieldwise.core.moments import Moments
from fieldwise.tracking.reference import Reference

READINGS = ("as it is", "columns drifted", "classes drifted")
AS_IT_IS = np.array([1.0, 0.0, 0.0])
STEP = 50  # rows between updates
KEPT = 0.75  # of the past at each step: a row's weight halves in 120 rows
_LEAST_ROWS = 5.0  # a class's mean always counts as this many, so a few strays cannot carry off an absent class
_MAX_OWN_WEIGHT, _CLEAR_LEAD = 0.7, 0.2

# Log odds, fitted on streams from many data sets and checked on each with that data set left out.
_PRIOR_ODDS = np.array([0.0, -1.3, -1.4])
_INDICATOR_WEIGHTS = np.array([-24.0, 21.0, -9.0])


@dataclass(frozen=True)
class Drift:
    """Fading statistics of the stream's points."""

    columns: Moments
    classes: Moments
    residuals: Moments
    """Of rows about the means of their classes, along the reference's axes."""
    indicators: Moments
    """For each reading: excess distance from the labelled rows, confidence, and how far it overrules the first."""
    prior_odds: Array
    indicator_weights: Array

    @classmethod
    def none(cls, reference: Reference) -> "Drift":
        labelled = reference.classes
        classes = Moments(np.full(len(labelled.counts), _LEAST_ROWS), labelled.means, _LEAST_ROWS * labelled.variances)
        columns = Moments.empty(1, labelled.means.shape[1], diagonal=True)
        residuals, indicators = reference.residuals.capped(2 * STEP), Moments.empty(1, 9, diagonal=True)
        return cls(columns, classes, residuals, indicators, _PRIOR_ODDS, _INDICATOR_WEIGHTS)

    def after(self, points: Array, beliefs: Array, indicators: Array, axes: Array) -> "Drift":
        """One step later. `indicators` is rows by readings by indicators."""
        members = normalise(beliefs**2)
        fading = KEPT + (1 - KEPT) * _LEAST_ROWS / self.classes.counts
        classes = fading * self.classes + _by_class(points, members)
        return replace(
            self,
            columns=KEPT * self.columns + Moments.of(points, diagonal=True),
            classes=classes,
            residuals=KEPT**0.5 * self.residuals + Moments.of((points - members @ classes.means) @ axes),
            indicators=KEPT * self.indicators + Moments.of(indicators.reshape(len(indicators), -1), diagonal=True),
        )

    def taught(self, points: Array, members: Array) -> "Drift":
        """An answer moves its class as far as several guesses do."""
        return replace(self, classes=self.classes + _by_class(points, _LEAST_ROWS * members))

    @property
    def excess(self) -> Array:
        """The log of how much further than usual each reading leaves rows from the nearest labelled row."""
        return self.indicators.means[0, ::3]

    @property
    def confidence(self) -> Array:
        return self.indicators.means[0, 1::3]

    @cached_property
    def weights(self) -> Array:
        """A reading is credible if it brings rows near labelled ones, is sure of them, and overrules little."""
        if not self.indicators.counts[0]:
            return AS_IT_IS
        excess, confidence, overruling = self.indicators.means.reshape(-1, 3).T
        odds = self.prior_odds + self.indicator_weights @ [np.tanh(excess.clip(0) / 1.5), confidence, overruling]
        return normalise(np.exp(odds - odds.max()))

    def features(self, weights: Array) -> dict[str, float]:
        """For the meta-model: the indicators of each reading, and of their mixture with these weights."""
        by_reading = self.indicators.means.reshape(len(READINGS), -1)
        by_reading = np.c_[np.arcsinh(4 * by_reading[:, 0]), by_reading[:, 1:], weights]
        rows = zip((*READINGS, "mixed"), (*by_reading, weights @ by_reading), strict=True)
        names = "excess distance", "confidence", "overruling", "weight"
        return {f"stream: {reading}, {name}": x for reading, row in rows for name, x in zip(names, row, strict=True)}

    def soft_labels(self, proba: Array, beliefs: Array) -> Array:
        """The soft labels from which the classes' means will learn, given each reading's probabilities.

        A mistake in those means could feed on itself. So the two simpler readings, which take no cue from them, have
        all the weight while they fit as well as the third, and never less than a part of it.
        """
        simple = normalise(self.weights[:2])
        lead = max(simple @ self.excess[:2].clip(0) - max(self.excess[2], 0), 0)
        own = _MAX_OWN_WEIGHT * min(lead / _CLEAR_LEAD, 1)
        return own * (beliefs + proba[2]) / 2 + (1 - own) * (simple[0] * proba[0] + simple[1] * proba[1])


class Readings:
    """The readings as they stand between two steps."""

    def __init__(self, reference: Reference, drift: Drift, shares: Array) -> None:
        """`shares` are those that the classes are expected to have, if only the columns have drifted."""
        self._reference, labelled = reference, reference.classes
        is_number = np.arange(labelled.means.shape[1]) < reference.n_numbers
        can_move = is_number | (np.arange(len(is_number)) >= reference.frozen.encoding.first_of_vectors)
        usual = (labelled * (shares / np.maximum(labelled.counts, 1e-12))).total()
        seen = drift.columns if drift.columns.counts[0] else usual
        stretch = (np.sqrt(usual.variances[0]) + 0.1) / (np.sqrt(seen.variances[0]) + 0.1)
        self._stretch = np.where(is_number, stretch, 1)
        self._shift = np.where(can_move, usual.means[0] - self._stretch * seen.means[0], 0)
        self._credit = normalise(drift.weights[:2])[1]
        self._moves = (drift.classes.means - labelled.means) * can_move
        white = reference.axes @ whitening(shrunk(drift.residuals.pooled_covariance, 0.05))
        self._classes = Discriminant.of(drift.classes.means, white, np.log(drift.classes.counts))

    def steadied(self, points: Array) -> Array:
        """The points less the columns' drift, as far as that is credible, so that old and new rows can be compared."""
        return points + self._credit * (points * (self._stretch - 1) + self._shift)

    def read(self, values: Array, points: Array) -> tuple[Array, Array, Array]:
        """For each reading and row: the frozen model's probabilities, the distance to a labelled row, its excess."""
        reference, near_class = self._reference, self._classes.proba(points)
        moved = np.array([points, points * self._stretch + self._shift, points - near_class @ self._moves])
        versions = np.concatenate([values, *reference.values_at(moved[1:], values)])
        proba = reference.frozen.proba(versions).reshape(len(moved), len(values), -1)
        distance, excess = reference.test.gaps(moved.reshape(len(versions), -1))
        return proba, distance.reshape(len(moved), -1), excess.reshape(len(moved), -1)


def indicators_of(proba: Array, excess: Array) -> Array:
    """What speaks for and against each reading on these rows, as `Drift.after` takes it."""
    confidence = proba.max(axis=2)
    overruling = confidence[0] - proba[0][np.arange(proba.shape[1]), proba.argmax(axis=2)]
    return np.array([excess, confidence, overruling]).T


def _by_class(points: Array, members: Array) -> Moments:
    """All classes in two products. Points are standardised, so their raw squares do not cancel."""
    sums, squares = members.T @ points, members.T @ points**2
    return Moments.about(np.zeros_like(sums), members.sum(axis=0), sums, squares)
