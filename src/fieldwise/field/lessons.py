"""Learn from labelled field rows, and choose the rows to label: a Gaussian process on the rule's errors."""

from dataclasses import dataclass

import numpy as np

from fieldwise.archive import stored
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.field.geometry import directions, squared_distances
from fieldwise.field.rule import Anchors, interpolate
from fieldwise.field.space import Space

_NOISE = 0.3


def kinship(space: Space, values: Array, proba: Array) -> Array:
    """Rows err alike if they lie close together and are given like probabilities."""
    bearings = space.bearings(space.place(values))
    return np.exp(-2 * squared_distances(bearings, bearings)) * (directions(proba) @ directions(proba).T)


@stored("lessons")
@dataclass(frozen=True)
class Lessons:
    """The change that the answers make to the probabilities of each sampled or taught row."""

    anchors: Anchors
    changes: Array

    @classmethod
    def fit(cls, space: Space, values: Array, proba: Array, answers: Array) -> "Lessons":
        """`answers` has a class position for each taught row, and -1 for the others."""
        taught = np.flatnonzero(answers >= 0)
        kin, errors = kinship(space, values, proba)[:, taught], one_hot(answers[taught], proba.shape[1]) - proba[taught]
        changes = kin @ np.linalg.solve(kin[taught] + _NOISE * np.eye(len(taught)), errors)
        return cls(Anchors.at(space, values), changes)

    def correct(self, values: Array, proba: Array) -> Array:
        change = interpolate(self.anchors.around(self.anchors.space.place(values)), self.changes)
        return normalise(np.maximum(proba + change, 1e-4))


def most_telling(space: Space, values: Array, proba: Array, n: int) -> Array:
    """The positions of the `n` rows whose labels would explain most of the others' errors."""
    doubt = np.sqrt(1.02 - proba.max(axis=1))
    covariance = kinship(space, values, proba) * doubt * doubt[:, None]
    chosen: list[int] = []
    for _ in range(min(n, len(values))):
        variance = np.diag(covariance) + _NOISE * doubt**2
        gain = (covariance**2).sum(axis=1) / variance
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        covariance -= np.outer(covariance[chosen[-1]], covariance[chosen[-1]] / variance[chosen[-1]])
    return np.array(chosen, dtype=np.intp)
