"""Gaussian process regression on the rule's errors."""

from dataclasses import dataclass

import numpy as np
import scipy

from fieldwise.core.arrays import Array
from fieldwise.core.neighbours import nearest

_MOST_CENTRES = 1500  # the cost is cubic in this


@dataclass(frozen=True)
class Centres:
    """Answers pooled at a bounded number of rows. Each joins the nearest: its own row, if there is room."""

    rows: Array
    """Positions among the answers."""
    of_answer: Array

    @classmethod
    def among(cls, keys: Array, points: Array) -> "Centres":
        rows = np.unique(keys, return_index=True)[1][:_MOST_CENTRES]
        of_answer = keys[rows].searchsorted(keys)
        others = of_answer == len(rows)
        of_answer[others] = nearest(points[others], points[rows], 1)[0][:, 0]
        return cls(rows, of_answer)

    @property
    def counts(self) -> Array:
        return np.bincount(self.of_answer, minlength=len(self.rows))


class ResidualProcess:
    """The posterior, given the centres' `covariance` and this `noise` in each answer."""

    def __init__(self, centres: Centres, covariance: Array, noise: float) -> None:
        self._centres, self._noise = centres, noise
        root = scipy.linalg.cholesky(covariance + np.diag(noise / centres.counts), lower=True, check_finite=False)
        self._white = scipy.linalg.lapack.dtrtri(root, lower=True)[0] if len(root) else root

    def explains(self, with_centres: Array) -> Array:
        """For rows that have this covariance with the centres: a factor of the covariance that the answers remove."""
        return with_centres @ self._white.T.astype(with_centres.dtype)

    def fit(self, errors: Array) -> tuple[Array, Array]:
        """The centres' coefficients, and each answer's error as the other answers predict it, in closed form."""
        centre, counts = self._centres.of_answer, self._centres.counts
        means, noise = np.zeros((len(counts), errors.shape[1])), self._noise / counts
        np.add.at(means, centre, errors / counts[centre, None])
        coefficients = self._white.T @ (self._white @ means)
        fitted, variance = means - noise[:, None] * coefficients, noise - noise**2 * (self._white**2).sum(axis=0)
        return coefficients, errors - (errors - fitted[centre]) / (1 - variance[centre, None] / self._noise)
