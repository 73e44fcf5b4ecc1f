"""Learn from labelled field rows: a Gaussian process on what the adapted rule gets wrong."""

from dataclasses import dataclass

import numpy as np

from fieldwise.archive import stored
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.field.geometry import directions, squared_distances

_NOISE = 0.3


def similarity(points: Array, proba: Array, other_points: Array, other_proba: Array) -> Array:
    """Rows err alike if they lie close together and are given like probabilities."""
    near = np.exp(-2 * squared_distances(directions(points), directions(other_points)))
    return near * (directions(proba) @ directions(other_proba).T)


@stored("lessons")
@dataclass(frozen=True)
class Lessons:
    points: Array
    proba: Array
    coefficients: Array

    @classmethod
    def fit(cls, points: Array, proba: Array, codes: Array) -> "Lessons":
        gram = similarity(points, proba, points, proba) + _NOISE * np.eye(len(codes))
        return cls(points, proba, np.linalg.solve(gram, one_hot(codes, proba.shape[1]) - proba))

    def correct(self, points: Array, proba: Array) -> Array:
        change = similarity(points, proba, self.points, self.proba) @ self.coefficients
        return normalise(np.maximum(proba + change, 1e-4))


def most_telling(points: Array, proba: Array, n: int) -> Array:
    """The positions of the `n` rows whose labels would explain most of the others' errors."""
    doubt = np.sqrt(1.02 - proba.max(axis=1))
    covariance = similarity(points, proba, points, proba) * doubt * doubt[:, None]
    chosen: list[int] = []
    for _ in range(min(n, len(points))):
        variance = np.diag(covariance) + _NOISE * doubt**2
        gain = (covariance**2).sum(axis=1) / variance
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        covariance -= np.outer(covariance[chosen[-1]], covariance[chosen[-1]] / variance[chosen[-1]])
    return np.array(chosen, dtype=np.intp)
