"""What a mixture needs from its components, and the two families of counts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy.special import gammaln

from fieldwise.core.arrays import Array, one_hot
from fieldwise.core.inputs.rows import Rows
from fieldwise.core.moments import Moments

_CACHED_CELLS = 2**17


@dataclass(frozen=True)
class Expectation:
    """What an E step finds in some rows. Those of separate rows add up."""

    moments: Moments
    log_likelihood: float

    def __add__(self, other: "Expectation") -> "Expectation":
        return Expectation(self.moments + other.moments, self.log_likelihood + other.log_likelihood)


@dataclass(frozen=True)
class Components(ABC):
    """Several densities of one exponential family. A missing value is integrated out."""

    means: Array
    """Components by columns."""

    @abstractmethod
    def log_densities(self, values: Array) -> Array:
        """Rows by components."""

    @abstractmethod
    def draw(self, picks: Array, rng: np.random.Generator) -> Array:
        """One row from each of these components."""

    def posteriors(self, values: Array, log_priors: Array, owners: Array, out: Array) -> None:
        """Write into `out` each row's probability of each owner: the class, say, that a component belongs to."""
        ownership = one_hot(owners, out.shape[1])
        for rows in self.pieces(len(values)):
            out[rows] = from_logs(self.log_densities(values[rows]) + log_priors)[0] @ ownership

    def expect(self, rows: Rows, log_priors: Array) -> Expectation:
        """The E step over rows in memory. Each row's code picks its line of `log_priors`."""
        return reduce(add, (self._expect(rows[piece], log_priors) for piece in self.pieces(len(rows))))

    def pieces(self, n_rows: int) -> list[slice]:
        """Runs of rows short enough that their working arrays stay in the cache."""
        size = max(32, _CACHED_CELLS // max(self.means.shape))
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def _expect(self, rows: Rows, log_priors: Array) -> Expectation:
        shares, log_likelihoods = from_logs(self.log_densities(rows.values) + log_priors[rows.labels])
        return Expectation(
            self._moments(rows.values, shares * rows.counts[:, None]), float(rows.counts @ log_likelihoods)
        )

    def _moments(self, values: Array, members: Array) -> Moments:
        """Diagonal moments, in which a missing value counts as the component's own mean."""
        sums, squares = np.empty_like(self.means), np.empty_like(self.means)
        missing = np.isnan(values)
        for k, mean in enumerate(self.means):
            deviations = np.where(missing, 0.0, values - mean)
            sums[k], squares[k] = members[:, k] @ deviations, members[:, k] @ np.square(deviations)
        return Moments.about(self.means, members.sum(axis=0), sums, squares)


def from_logs(log_joint: Array) -> tuple[Array, Array]:
    """Each row's probabilities, and the log of what it summed to."""
    peaks = log_joint.max(axis=1, keepdims=True)
    odds = np.exp(log_joint - peaks)
    totals = odds.sum(axis=1, keepdims=True)
    return odds / totals, (peaks + np.log(totals))[:, 0]


@dataclass(frozen=True)
class Bernoullis(Components):
    """Independent yes-or-no columns. `means` are the probabilities of a one."""

    def log_densities(self, values: Array) -> Array:
        return (values == 1) @ np.log(self.means).T + (values == 0) @ np.log1p(-self.means).T

    def draw(self, picks: Array, rng: np.random.Generator) -> Array:
        return rng.binomial(1, self.means[picks]).astype(np.float64)


@dataclass(frozen=True)
class Poissons(Components):
    """Independent columns of counts. `means` are their rates."""

    def log_densities(self, values: Array) -> Array:
        counts = np.nan_to_num(values)
        constants = gammaln(counts + 1).sum(axis=1, keepdims=True)
        return counts @ np.log(self.means).T - ~np.isnan(values) @ self.means.T - constants

    def draw(self, picks: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(self.means[picks]).astype(np.float64)
