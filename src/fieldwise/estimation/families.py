"""The M step: from moments to the components that are most probable under a conjugate prior.

The prior is a pseudo-count of rows. It stays fixed while EM runs, so the objective cannot fall.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.components import Bernoullis, Components, Poissons
from fieldwise.core.gaussians import Gaussians
from fieldwise.core.inputs.settings import require_choice, require_number
from fieldwise.core.moments import Moments
from fieldwise.errors import InputError

COVARIANCES = ("full", "tied", "diag", "spherical")
_MOST_CELLS = 2**27  # a gigabyte of covariances
_RIDGE = 1e-9  # of each column's variance: enough to factorise dependent columns


class Family(Protocol):
    def estimate(self, moments: Moments) -> Components: ...

    def log_prior(self, components: Any) -> float: ...


def check_normal(covariance: Any, shrinkage: Any, n_components: int, n_columns: int) -> bool:
    """Check these settings, and say whether diagonal moments will do."""
    require_choice("covariance", covariance, COVARIANCES)
    if not (isinstance(shrinkage, str) and shrinkage == "auto"):
        require_number('shrinkage, unless "auto",', shrinkage, 0, 1)
    diagonal = covariance in ("diag", "spherical")
    if not diagonal and n_components * n_columns**2 > _MOST_CELLS:
        raise InputError(
            f"{n_components:,} covariances of {n_columns:,} columns are over the limit of {_MOST_CELLS:,} cells. "
            'Use covariance="diag" or fewer columns.'
        )
    return diagonal


@dataclass(frozen=True)
class Normal:
    """Gaussians whose scatter is topped up by `rows` pseudo-rows with the scatter `scatter`."""

    covariance: str
    rows: float
    scatter: Array

    @classmethod
    def suited_to(
        cls,
        moments: Moments,
        covariance: str,
        shrinkage: Any = "auto",
        *,
        firmness: float = 1,
        n_columns: int | None = None,
    ) -> "Normal":
        """Shrink each covariance toward the pooled one, and that toward its diagonal.

        With "auto" the pooled covariance counts as a little over one row a column, times `firmness`; `n_columns`
        says that only so many will be used. A fraction
        is the weight of the target at each of the two stages, for a component of average size.
        """
        n_rows, n_groups = moments.counts.sum(), np.count_nonzero(moments.counts)
        variances = _pooled_variances(moments)
        d = int(np.count_nonzero(variances))
        if covariance == "spherical":
            variances = np.where(variances > 0, variances.sum() / max(d, 1), 0.0)
        if shrinkage == "auto":
            d = min(d, n_columns or d)
            to_diagonal = 0.0 if moments.diagonal else 1 + d * d / (4 * max(n_rows - n_groups, 1))
            to_pooled = firmness * (3 if moments.diagonal else d + 2)
        else:
            to_diagonal = n_rows * shrinkage / max(1 - shrinkage, 1e-9)
            to_pooled = to_diagonal / n_groups
        diagonal = variances if moments.diagonal else np.diag(variances)
        ridge = _RIDGE * n_rows
        if covariance in ("tied", "spherical"):
            return cls(covariance, to_diagonal + ridge, (to_diagonal + ridge) * diagonal)
        pooled = (n_rows * moments.pooled_covariance + to_diagonal * diagonal) / (n_rows + to_diagonal)
        target = diagonal if moments.diagonal else pooled
        return cls(covariance, to_pooled + ridge, to_pooled * target + ridge * diagonal)

    def estimate(self, moments: Moments) -> Gaussians:
        used = (self.scatter if moments.diagonal else self.scatter.diagonal()) > 0
        shared = self.covariance in ("tied", "spherical")
        scatter = moments.scatter.sum(axis=0, keepdims=True) if shared else moments.scatter
        counts = moments.counts.sum(keepdims=True) if shared else moments.counts
        covariances = ((scatter + self.scatter).T / (counts + self.rows)).T
        covariances *= used if moments.diagonal else np.outer(used, used)
        if self.covariance == "spherical":
            covariances = used * covariances.sum() / max(used.sum(), 1)
        return Gaussians(moments.means, np.ascontiguousarray(np.broadcast_to(covariances, moments.scatter.shape)))

    def log_prior(self, components: Gaussians) -> float:
        """The log-likelihood of the pseudo-rows."""
        own = slice(1 if self.covariance in ("tied", "spherical") else None)
        whiteners = components.whiteners[own]
        squares = whiteners * (whiteners * self.scatter if components.diagonal else whiteners @ self.scatter)
        return float(self.rows * components.log_peaks[own].sum() - squares.sum() / 2)


@dataclass(frozen=True)
class KnownVariance:
    """Gaussians of which only the means are unknown."""

    variance: float

    def estimate(self, moments: Moments) -> Gaussians:
        shape = np.ones(moments.means.shape[1]) if moments.diagonal else np.eye(moments.means.shape[1])
        return Gaussians(moments.means, np.full(moments.scatter.shape, self.variance) * shape)

    def log_prior(self, components: Gaussians) -> float:
        return 0.0


@dataclass(frozen=True)
class Counts:
    """Bernoulli or Poisson columns, each topped up by `rows` pseudo-rows whose mean is `centre`."""

    binary: bool
    rows: float
    centre: Array

    @classmethod
    def suited_to(cls, moments: Moments, binary: bool, shrinkage: Any = "auto") -> "Counts":
        """With "auto" the overall mean counts as one row. It is kept off zero and one, so nothing is impossible."""
        whole = moments.total()
        n_rows = whole.counts[0]
        centre = (n_rows * whole.means[0] + 0.5) / (n_rows + 1)
        rows = 1.0 if shrinkage == "auto" else n_rows / len(moments.counts) * shrinkage / max(1 - shrinkage, 1e-9)
        return cls(binary, rows + _RIDGE * n_rows, centre)

    def estimate(self, moments: Moments) -> Components:
        counts = moments.counts[:, None]
        means = np.maximum((counts * moments.means + self.rows * self.centre) / (counts + self.rows), 1e-300)
        return Bernoullis(np.minimum(means, 1 - 1e-16)) if self.binary else Poissons(means)

    def log_prior(self, components: Components) -> float:
        means = components.means
        rest = (1 - self.centre) * np.log1p(-means) if self.binary else -means
        return float(self.rows * np.sum(self.centre * np.log(means) + rest))


def _pooled_variances(moments: Moments) -> Array:
    """Each column's variance within groups. One that varies only between groups borrows a little of that."""
    whole = moments.total()
    overall = np.where(np.sqrt(whole.variances[0]) > 1e-14 * np.abs(whole.means[0]), whole.variances[0], 0.0)
    within = moments.counts @ moments.variances / whole.counts
    return np.where(within > 1e-20 * overall, within, overall / 100) * (overall > 0)
