"""A network that decides the easy rows of a very large field, and leaves the others to the model that taught it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.geometry import squared_distances
from fieldwise.core.network import Layer, Network, accuracy_lost, by_strips, distil
from fieldwise.forecasting.novelty import Novelty

_WIDTH = 64
_DIFFERING, _DIFFERING_IN_A_CLASS = 0.01, 0.02  # the shares of decisions that may be other than the teacher's
_LOSS = 0.0004  # of accuracy, by the teacher's own probabilities
_LEAST_EASY = 0.4  # with fewer easy rows it would save no time
_MOST_LANDMARKS = 256
_SLACK = 1e-4  # for the points' own rounding


@dataclass(frozen=True)
class Student:
    """A row is easy if no other class comes near the likeliest."""

    network: Network
    rivalry: Array
    """For each class, how near that is: its probability as a share of the likeliest's."""
    landmarks: Array
    """A few labelled points that have most of the field within their `reach`, which spares it a search."""
    reach: float

    @classmethod
    def learn(cls, inputs: Array, proba: Array, novelty: Novelty, seed: int) -> "Student | None":
        """From a teacher's inputs, which begin with the points, and its probabilities. None if few rows are easy."""

        def accept(network: Network, held_out: Array, teacher: Array) -> Student | None:
            landmarks = _landmarks(held_out[:, : novelty.anchors.shape[1]], novelty)
            student = cls(network, _rivalry(network(held_out.T), teacher.T), landmarks, novelty.reach)
            return student if np.isfinite(student(held_out)[:, 0]).mean() >= _LEAST_EASY else None

        return distil(inputs, proba, [_WIDTH], seed, accept)

    def __call__(self, inputs: Array) -> Array:
        """The probabilities of the easy rows, and NaN for the others. A last column marks the surely familiar."""
        table = by_strips(self._where_easy, inputs.T, self.network.centre).astype(np.float64)
        table[:-1] /= table[:-1].sum(axis=0)
        return table.T

    def _where_easy(self, strips: Array) -> Array:
        proba, points = self.network.of_strips(strips), strips[:, : self.landmarks.shape[1]]
        rivals = (proba >= self.rivalry[:, None] * proba.max(axis=1, keepdims=True)).sum(axis=1, dtype=np.int16)
        distances = self._beyond_length(strips).min(axis=1) + self._leeway * np.square(points).sum(axis=1)
        familiar = distances < max(self.reach - _SLACK, 0) ** 2
        return np.concatenate([np.where(rivals[:, None] == 1, proba, np.nan), familiar[:, None]], axis=1)

    @cached_property
    def _beyond_length(self) -> Layer:
        """Gives a row's squared distances to the landmarks, less its own squared length."""
        centre, width = self.network.centre, self.landmarks.shape[1]
        landmarks = np.pad(self.landmarks - centre[:width], [(0, 0), (0, len(centre) - width)])
        return Layer.of(-2 * landmarks, self._leeway * np.square(landmarks).sum(axis=1))

    @property
    def _leeway(self) -> float:
        """Squared lengths are raised by as much as single precision can have taken off a distance."""
        return 1 + (len(self.network.centre) + 4) * 2.0**-22


def _rivalry(proba: Array, teacher: Array) -> Array:
    """The highest shares that lose little accuracy, and change few decisions, in all and in each class."""
    rows, taught = np.arange(proba.shape[1]), teacher.argmax(axis=0)
    shares = proba[taught, rows] / proba.max(axis=0)
    losses = accuracy_lost(teacher.T, proba.argmax(axis=0))
    order, changes = np.argsort(shares, kind="stable"), np.ones(len(rows))

    def highest(rows: Array, harm: Array, limit: float) -> float:
        """Among these rows, from the lowest share up."""
        return float(np.r_[shares[rows], 1][np.searchsorted(np.cumsum(harm[rows]), limit * len(rows), "right")])

    own = [highest(order[taught[order] == code], changes, _DIFFERING_IN_A_CLASS) for code in range(len(proba))]
    in_all = min(highest(order, changes, _DIFFERING), highest(order, losses, _LOSS))
    return np.minimum(own, in_all).astype(np.float32)


def _landmarks(points: Array, novelty: Novelty) -> Array:
    """A greedy set cover, until no anchor reaches two more of the points."""
    reaches = squared_distances(points.astype(np.float32), novelty.anchors.astype(np.float32)) < novelty.reach**2
    counts, free, chosen = reaches.sum(axis=0), np.ones(len(points), bool), list[int]()
    while len(chosen) < _MOST_LANDMARKS and (counts.max() > 1 or not chosen):
        chosen.append(int(counts.argmax()))
        reached = free & reaches[:, chosen[-1]]
        counts, free = counts - reaches[reached].sum(axis=0), free & ~reached
    return novelty.anchors[chosen]
