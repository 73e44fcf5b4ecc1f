"""Maximise a mixture's likelihood without EM: by a constrained optimiser, or up its gradient.

The gradient of the log-likelihood is that of the complete data, with the expected moments put in. So one E step
gives both, and setting that gradient to zero with the memberships held still is the M step.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint, minimize
from scipy.special import expit, log_softmax, logit
from sklearn.utils import check_array

from fieldwise.core.arrays import Array
from fieldwise.core.components import Bernoullis, Components
from fieldwise.core.gaussians import Gaussians
from fieldwise.core.inputs.options import read_weights
from fieldwise.core.inputs.rows import Rows
from fieldwise.core.inputs.settings import require_count
from fieldwise.core.moments import Moments
from fieldwise.errors import InputError
from fieldwise.estimation.em import Density


@dataclass(frozen=True)
class Maximum:
    """A local maximum of a mixture's likelihood."""

    density: Density
    log_likelihood: float
    multipliers: Array
    """The log-likelihood's slope along each share. At a maximum all equal the Lagrange multiplier: the row count."""
    n_steps: int
    converged: bool


def maximise_likelihood(X: Any, start: Density, sample_weight: Any = None, *, max_iter: int = 500) -> Maximum:
    """Solve the Lagrange conditions by SLSQP, with shares that are positive and sum to one.

    Every component gets its own covariance. `start` may be a `Mixture`'s `density_` or a `MomentFit`'s `density`.

    >>> from fieldwise.estimation import Mixture
    >>> X = np.random.default_rng(0).normal(np.repeat([0, 4], 100))[:, None]
    >>> maximise_likelihood(X, Mixture(2).fit(X).density_).multipliers.round(1)
    array([200., 200.])
    """
    require_count("max_iter", max_iter)
    surface, k = _Surface.over(X, start, sample_weight), len(start.shares)
    point = surface.origin()
    total = LinearConstraint(np.arange(len(point)) < k, 1, 1)
    bounds = [(1e-9, 1)] * k + [(None, None)] * (len(point) - k)
    options = {"maxiter": max_iter, "ftol": 1e-14}
    found = minimize(
        surface.descent, point, jac=True, method="SLSQP", bounds=bounds, constraints=total, options=options
    )
    return surface.maximum(found.x, found.nit, found.success)


def ascend_likelihood(
    X: Any, start: Density, sample_weight: Any = None, *, max_iter: int = 5000, tol: float = 1e-6
) -> Maximum:
    """Duda and Hart's gradient form. A step that loses is halved, and the climb ends at a slope under `tol` a row."""
    require_count("max_iter", max_iter)
    surface, k = _Surface.over(X, start, sample_weight), len(start.shares)
    point, step, n_steps = surface.origin(), 1.0, 0
    depth, slope = surface.descent(point)
    for n_steps in range(1, max_iter + 1):  # noqa: B007
        uphill = np.r_[point[:k] * (point[:k] @ slope[:k] - slope[:k]), -slope[k:]]  # along the shares' logs
        if converged := np.abs(uphill).max() < tol:
            break
        trial = np.r_[np.exp(log_softmax(np.log(point[:k]) + step * uphill[:k])), point[k:] + step * uphill[k:]]
        trial_depth, trial_slope = surface.descent(trial)
        if trial_depth < depth:
            point, depth, slope, step = trial, trial_depth, trial_slope, step * 1.2
        else:
            step /= 2
    return surface.maximum(point, n_steps, converged)


@dataclass(frozen=True)
class _Surface:
    """The log-likelihood over the shares and free, unit-less coordinates that are zero at the start."""

    rows: Rows
    start: Density

    @classmethod
    def over(cls, X: Any, start: Density, sample_weight: Any) -> "_Surface":
        values = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")
        if values.shape[1] != start.components.means.shape[1]:
            raise InputError(f"X has {values.shape[1]} columns, but the start has {start.components.means.shape[1]}.")
        if isinstance(start.components, Gaussians) and not start.components.used.all():
            raise InputError("A constant column has no finite likelihood. Leave it out.")
        return cls(Rows(values, read_weights(sample_weight, len(values))), start)

    def origin(self) -> Array:
        components = self.start.components
        n_free = components.means.size + (components.factors.size if isinstance(components, Gaussians) else 0)
        return np.r_[self.start.shares, np.zeros(n_free)]

    def descent(self, point: Array) -> tuple[float, Array]:
        """Minus the mean log-likelihood, and its gradient. Where a covariance collapses there is a wall."""
        try:
            with np.errstate(all="raise", under="ignore"):
                density = self._density(point)
                found = density.expect(self.rows)
                along_shares = found.moments.counts / density.shares
                slope = np.r_[along_shares, self._slopes(density.components, found.moments, point)]
        except (np.linalg.LinAlgError, FloatingPointError):
            return 1e100, np.zeros(len(point))
        return -found.log_likelihood / self.rows.counts.sum(), -slope / self.rows.counts.sum()

    def maximum(self, point: Array, n_steps: int, converged: Any) -> Maximum:
        density = self._density(point)
        found = density.expect(self.rows)
        multipliers = found.moments.counts / density.shares
        return Maximum(density, float(found.log_likelihood), multipliers, n_steps, bool(converged))

    def _density(self, point: Array) -> Density:
        first, k = self.start.components, len(self.start.shares)
        shifts = point[k : k + first.means.size].reshape(first.means.shape)
        if not isinstance(first, Gaussians):
            is_binary = isinstance(first, Bernoullis)
            means = expit(logit(first.means) + shifts) if is_binary else first.means * np.exp(shifts)
            return replace(self.start, shares=point[:k], components=replace(first, means=means))
        factors = _matrices(first.factors) @ self._stretches(first, point)
        covariances = factors @ factors.swapaxes(1, 2)
        means = first.means + (_matrices(first.factors) @ shifts[:, :, None])[:, :, 0]
        gaussians = Gaussians(means, np.diagonal(covariances, axis1=1, axis2=2) if first.diagonal else covariances)
        return replace(self.start, shares=point[:k], components=gaussians)

    def _stretches(self, first: Gaussians, point: Array) -> Array:
        """Lower triangles with positive diagonals, which multiply the starting factors."""
        free = _matrices(point[-first.factors.size :].reshape(first.factors.shape))
        return np.tril(free, -1) + _matrices(np.exp(np.diagonal(free, axis1=1, axis2=2)))

    def _slopes(self, components: Components, moments: Moments, point: Array) -> Array:
        first, counts = self.start.components, moments.counts[:, None, None]
        offsets = (moments.means - components.means)[:, :, None]
        if not (isinstance(first, Gaussians) and isinstance(components, Gaussians)):
            return (counts * offsets).ravel()
        stretches, whiteners = self._stretches(first, point), _matrices(components.whiteners)
        scatter = _matrices(moments.scatter) + counts * offsets * offsets.swapaxes(1, 2)
        back, eye = np.linalg.inv(stretches).swapaxes(1, 2), np.eye(offsets.shape[1])
        spread = np.tril(back @ (whiteners @ scatter @ whiteners.swapaxes(1, 2) - counts * eye))
        spread *= np.where(eye, stretches, 1)  # the diagonal's coordinates are logs
        spread = np.diagonal(spread, axis1=1, axis2=2) if first.diagonal else spread
        return np.r_[(back @ whiteners @ (counts * offsets)).ravel(), spread.ravel()]


def _matrices(stack: Array) -> Array:
    """Diagonals as matrices. Matrices stay as they are."""
    return stack if stack.ndim == 3 else stack[:, :, None] * np.eye(stack.shape[1])
