"""Expectation maximisation: one loop for every mixture, classifier and kind of label."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.components import Components, Expectation, from_logs
from fieldwise.core.inputs.partitions import map_rows
from fieldwise.core.inputs.rows import Rows, block_rows
from fieldwise.core.kernels.compiled import map_blocks
from fieldwise.core.moments import Moments
from fieldwise.estimation.families import Family


@dataclass(frozen=True)
class Density:
    """A mixture: a component is picked by its share, then a row is drawn from it."""

    shares: Array
    components: Components
    owners: Array
    """The class of each component. In a plain mixture each is its own."""

    @classmethod
    def estimate(cls, moments: Moments, family: Family, owners: Array, known_shares: Array | None = None) -> "Density":
        """The M step."""
        return cls(normalise(moments.counts), family.estimate(moments), owners).reshared(known_shares)

    @property
    def class_shares(self) -> Array:
        return np.bincount(self.owners, self.shares)

    @property
    def log_shares(self) -> Array:
        return np.log(np.maximum(self.shares, 1e-300))

    def reshared(self, class_shares: Array | None) -> "Density":
        """The same classes, mixed in other shares."""
        if class_shares is None:
            return self
        return replace(self, shares=self.shares / self.class_shares[self.owners] * class_shares[self.owners])

    def expect(self, rows: Rows, likelihoods: Array | None = None) -> Expectation:
        """The E step: a map over blocks of rows, and a merge. `likelihoods` is an `Evidence`'s."""
        with np.errstate(divide="ignore"):
            evidence = np.zeros((1, 1)) if likelihoods is None else np.log(likelihoods[:, self.owners])
        log_priors = np.ascontiguousarray(evidence + self.log_shares)
        return rows.sum(partial(self.components.expect, log_priors=log_priors))

    def posteriors(self, values: Array) -> Array:
        """Each row's probability of each class."""
        out, log_shares = np.empty((len(values), self.owners.max() + 1)), self.log_shares

        def fill(rows: slice) -> None:
            self.components.posteriors(values[rows], log_shares, self.owners, out[rows])

        map_blocks(fill, len(values), block_rows(values.shape[1]))
        return out

    def log_likelihoods(self, values: Array) -> Array:
        """The log of the density at each row."""
        pieces = self.components.pieces(len(values))
        return np.concatenate(
            [from_logs(self.components.log_densities(values[p]) + self.log_shares)[1] for p in pieces]
        )

    def decisions(self, values: Any) -> Any:
        """Each row's likeliest class, for rows in memory or partitioned."""
        return map_rows(lambda part: self.posteriors(part).argmax(axis=1), values, np.empty(0, np.intp))

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Rows, and the class of each."""
        picks = rng.choice(len(self.shares), n_rows, p=self.shares)
        return self.components.draw(picks, rng), self.owners[picks]


@dataclass(frozen=True)
class Climb:
    """Where EM ended."""

    density: Density
    moments: Moments
    """What `density` was estimated from."""
    objectives: Array
    """Log-likelihood plus log prior, per row, before each M step. It never falls."""
    converged: bool


def climb(
    rows: Rows,
    density: Density,
    family: Family,
    likelihoods: Array | None = None,
    *,
    known_shares: Array | None = None,
    max_iter: int = 100,
    tol: float = 1e-4,
) -> Climb:
    """Alternate E and M steps from `density`, until the objective rises by less than `tol` a row.

    >>> from fieldwise.core.gaussians import Gaussians
    >>> from fieldwise.estimation.families import KnownVariance
    >>> start = Density(np.full(2, 0.5), Gaussians(np.array([[0.0], [1.0]]), np.full((2, 1), 0.1)), np.arange(2))
    >>> climb(Rows(np.array([[0.2], [0.7]])), start, KnownVariance(0.1), max_iter=1).density.components.means.round(4)
    array([[0.2556],
           [0.6745]])
    """
    objectives: list[float] = []
    for _ in range(max_iter):
        found = density.expect(rows, likelihoods)
        objectives.append((found.log_likelihood + family.log_prior(density.components)) / found.moments.counts.sum())
        density = Density.estimate(found.moments, family, density.owners, known_shares)
        if converged := len(objectives) > 1 and abs(objectives[-1] - objectives[-2]) < tol:
            break
    return Climb(density, found.moments, np.array(objectives), bool(converged))
