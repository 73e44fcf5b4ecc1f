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

    def sorted_by(self, ranks: Array) -> "Centres":
        """In the order of these ranks, of which each answer has one."""
        order = np.argsort(ranks[self.rows])
        return Centres(self.rows[order], np.argsort(order)[self.of_answer])

    @property
    def counts(self) -> Array:
        return np.bincount(self.of_answer, minlength=len(self.rows))


class ResidualProcess:
    """The posterior, given the centres' `covariance` and this `noise` in each answer.

    Where an `earlier` process began with the same centres, leave out their columns: its inverse Cholesky factor is
    then extended by blocks.
    """

    def __init__(
        self, centres: Centres, covariance: Array, noise: float, earlier: "ResidualProcess | None" = None
    ) -> None:
        self._centres, self._noise, kept = centres, noise, len(covariance) - covariance.shape[1]
        self._white: Array = np.zeros((len(covariance), len(covariance)))
        first = self._white[:kept, :kept] = earlier._white[:kept, :kept] if earlier else np.empty((0, 0))
        if kept < len(covariance):
            told = first @ covariance[:kept]
            unknown = covariance[kept:] - told.T @ told + np.diag(noise / centres.counts[kept:])
            root = scipy.linalg.cholesky(unknown, lower=True, check_finite=False)
            last = self._white[kept:, kept:] = scipy.linalg.lapack.dtrtri(root, lower=True)[0]
            self._white[kept:, :kept] = -last @ (told.T @ first)

    def explains(self, with_centres: Array) -> Array:
        """For rows that have this covariance with the centres: a factor of the covariance that the answers remove."""
        if not with_centres.size:
            return with_centres
        return scipy.linalg.blas.strmm(1, self._white.T.astype(np.float32), with_centres, side=1)

    def coefficients(self, errors: Array) -> Array:
        """The centres' own, given the answers' errors."""
        return self._white.T @ (self._white @ self._means(errors))

    def fit(self, errors: Array) -> tuple[Array, Array]:
        """The coefficients, and each answer's error as the other answers predict it, in closed form."""
        centre, noise = self._centres.of_answer, self._noise / self._centres.counts
        coefficients, variance = self.coefficients(errors), noise - noise**2 * (self._white**2).sum(axis=0)
        fitted = self._means(errors) - noise[:, None] * coefficients
        return coefficients, errors - (errors - fitted[centre]) / (1 - variance[centre, None] / self._noise)

    def _means(self, errors: Array) -> Array:
        centre, counts = self._centres.of_answer, self._centres.counts
        means = np.zeros((len(counts), errors.shape[1]))
        np.add.at(means, centre, errors / counts[centre, None])
        return means
