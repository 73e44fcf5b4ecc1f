"""Several Gaussian densities at once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtrtri

from fieldwise.core.arrays import Array
from fieldwise.core.components import Components, Expectation
from fieldwise.core.inputs.rows import Rows
from fieldwise.core.kernels import gaussians as gaussian_kernels
from fieldwise.core.kernels.gaussians import FARTHEST
from fieldwise.core.moments import Moments

_LOG_2PI = math.log(2 * math.pi)


@dataclass(frozen=True)
class Gaussians(Components):
    """Gaussians with full or diagonal covariances. A column whose variance is zero is ignored.

    >>> pair = Gaussians(np.array([[0.0], [2.0]]), np.ones((2, 1, 1)))
    >>> pair.distances(np.array([[0.5]]))
    array([[0.25, 2.25]])
    """

    covariances: Array
    """Components by columns by columns, or components by columns."""

    @property
    def diagonal(self) -> bool:
        return self.covariances.ndim == 2

    @cached_property
    def variances(self) -> Array:
        return self.covariances if self.diagonal else np.diagonal(self.covariances, axis1=1, axis2=2)

    @cached_property
    def used(self) -> Array:
        """The mask of the columns that are not ignored."""
        return np.all(self.variances > 0, axis=0)

    @cached_property
    def factors(self) -> Array:
        """Lower Cholesky factors, or standard deviations. An ignored column has a one."""
        if self.diagonal:
            return np.sqrt(np.where(self.used, self.covariances, 1.0))
        return np.linalg.cholesky(self.covariances + np.diag(~self.used))

    @cached_property
    def whiteners(self) -> Array:
        """The factors' inverses, which take a deviation to independent columns of unit variance."""
        inverses = 1 / self.factors if self.diagonal else np.stack([dtrtri(f, lower=1)[0] for f in self.factors])
        return inverses * self.used

    @cached_property
    def log_peaks(self) -> Array:
        """The log of each density at its mean."""
        scales = self.factors if self.diagonal else np.diagonal(self.factors, axis1=1, axis2=2)
        return -np.log(scales).sum(axis=1) - self.used.sum() * _LOG_2PI / 2

    def whiten(self, values: Array, k: int) -> Array:
        """Rows in the units of component k, about its mean. A missing value is put at the mean."""
        deviations = np.where(np.isnan(values), 0.0, values - self.means[k])
        return deviations * self.whiteners[k] if self.diagonal else deviations @ self.whiteners[k].T

    def completed(self, values: Array, k: int) -> Array:
        """The rows with each missing value set to what component k expects, given the rest of its row."""
        completed = np.where(np.isnan(values), self.means[k], values)
        for rows, columns, imputed, _ in self._conditionals(values, np.isnan(values) & self.used, k):
            completed[rows[:, None], columns] = imputed
        return completed

    def distances(self, values: Array) -> Array:
        """Squared Mahalanobis distances over the cells that are there, rows by components."""
        return self._measure(values)[0]

    def log_densities(self, values: Array) -> Array:
        distances, log_peaks = self._measure(values)
        return log_peaks - distances / 2

    def draw(self, picks: Array, rng: np.random.Generator) -> Array:
        rows = rng.standard_normal((len(picks), self.means.shape[1])) * self.used
        for k, factor in enumerate(self.factors):
            rows[picks == k] = rows[picks == k] * factor if self.diagonal else rows[picks == k] @ factor.T
        return rows + self.means[picks]

    def posteriors(self, values: Array, log_priors: Array, owners: Array, out: Array) -> None:
        height = gaussian_kernels.posteriors(
            _fixed(values), *self._packed, log_priors + self.log_peaks, _fixed(owners, np.intp), out
        )
        if (incomplete := _incomplete(values, height)) is not None:
            mended = out[incomplete]
            super().posteriors(values[incomplete], log_priors, owners, mended)
            out[incomplete] = mended

    def expect(self, rows: Rows, log_priors: Array) -> Expectation:
        weights, codes = (() if column is None else column for column in (rows.weights, rows.codes))
        products, log_likelihood = gaussian_kernels.expectations(
            _fixed(rows.values),
            _fixed(weights),
            _fixed(codes, np.intp),
            *self._packed,
            log_priors + self.log_peaks,
            _fixed(self.means),
        )
        if (incomplete := _incomplete(rows.values, log_likelihood)) is not None:
            found = super().expect(rows[incomplete], log_priors)
            return found if incomplete.all() else found + self.expect(rows[~incomplete], log_priors)
        counts, sums, lower = products[:, 0, 0], products[:, 1:, 0], products[:, 1:, 1 : rows.n_columns + 1]
        squares = lower[:, :, 0] if self.diagonal else np.tril(lower) + np.tril(lower, -1).swapaxes(1, 2)
        return Expectation(Moments.about(self.means, counts, sums, squares), log_likelihood)

    @cached_property
    def _packed(self) -> tuple[Array, Array]:
        origin = self.means.mean(axis=0)
        return _fixed(origin), _fixed(gaussian_kernels.pack(self.whiteners, self.means - origin))

    @cached_property
    def _precisions(self) -> Array:
        return self.whiteners.swapaxes(1, 2) @ self.whiteners

    def _measure(self, values: Array) -> tuple[Array, Array]:
        """The distances, and the log of the peak of each density's margin over each row's cells."""
        distances = gaussian_kernels.distances(_fixed(values), *self._packed)
        log_peaks = np.tile(self.log_peaks, (len(values), 1))
        if len(incomplete := np.flatnonzero(np.isnan(distances[:, 0]))):
            distances[incomplete], log_peaks[incomplete] = self._measure_margins(values[incomplete])
        return np.fmin(distances, FARTHEST), log_peaks

    def _measure_margins(self, values: Array) -> tuple[Array, Array]:
        """The same for rows with missing values."""
        missing = np.isnan(values) & self.used
        distances, log_peaks = np.empty((len(values), len(self.means))), np.tile(self.log_peaks, (len(values), 1))
        if self.diagonal:
            log_peaks += missing @ (np.log(self.factors) + _LOG_2PI / 2).T
        with np.errstate(over="ignore", invalid="ignore"):
            for k in range(len(self.means)):
                completed = values.copy()
                for rows, columns, imputed, spreads in self._conditionals(values, missing, k):
                    completed[rows[:, None], columns] = imputed
                    log_peaks[rows, k] += (np.linalg.slogdet(spreads)[1] + columns.shape[1] * _LOG_2PI) / 2
                whitened = self.whiten(completed, k)
                distances[:, k] = np.einsum("ij,ij->i", whitened, whitened)
        return distances, log_peaks

    def _conditionals(self, values: Array, missing: Array, k: int) -> Iterator[tuple[Array, Array, Array, Array]]:
        """For rows that lack equally many values: the rows, those columns, and their conditional mean and covariance.

        Working from the precision costs the cube of the missing columns, not of all.
        """
        n_missing = missing.sum(axis=1)
        for count in () if self.diagonal else np.unique(n_missing[n_missing > 0]):
            alike = np.flatnonzero(n_missing == count)
            for rows in np.array_split(alike, min(len(alike), 1 + len(alike) * count**2 // 2**20)):
                columns = np.nonzero(missing[rows])[1].reshape(len(rows), count)
                spreads = np.linalg.inv(self._precisions[k][columns[:, :, None], columns[:, None, :]])
                pulls = np.take_along_axis(self.whiten(values[rows], k) @ self.whiteners[k], columns, axis=1)
                yield rows, columns, self.means[k][columns] - (spreads @ pulls[:, :, None])[:, :, 0], spreads

    def _moments(self, values: Array, members: Array) -> Moments:
        """A missing value counts as its expected value, and adds its remaining uncertainty to the scatter."""
        missing = np.isnan(values) & self.used
        if self.diagonal:
            found = super()._moments(values, members)
            return Moments(found.counts, found.means, found.scatter + members.T @ missing * self.covariances)
        sums, squares = np.empty_like(self.means), np.zeros_like(self.covariances)
        for k, mean in enumerate(self.means):
            deviations = np.nan_to_num(values - mean)
            for rows, columns, imputed, spreads in self._conditionals(values, missing, k):
                deviations[rows[:, None], columns] = imputed - mean[columns]
                np.add.at(
                    squares[k], (columns[:, :, None], columns[:, None, :]), spreads * members[rows, k, None, None]
                )
            sums[k] = members[:, k] @ deviations
            squares[k] += (deviations.T * members[:, k]) @ deviations
        return Moments.about(self.means, members.sum(axis=0), sums, squares)


def _incomplete(values: Array, log_likelihood: float) -> Array | None:
    """The mask of the rows with a missing value, or None. Kernels find them absurdly unlikely, saving a search."""
    if log_likelihood > -1e100 or not (missing := np.isnan(values)).any():
        return None
    return np.any(missing, axis=1)


def _fixed(values: Array | tuple[()], dtype: type = np.float64) -> Array:
    """A contiguous read-only view, so that each kernel is compiled for one kind of array only."""
    view: Array = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view
