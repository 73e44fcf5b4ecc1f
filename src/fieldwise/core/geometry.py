"""Distances, and the linear maps under which they are taken."""

from dataclasses import dataclass

import numpy as np
import scipy

from fieldwise.core.arrays import Array

_MOST_FULL_COLUMNS = 1024  # with more, a covariance is kept along its main axes alone
_MOST_WHITENED_AXES = 300
_LEAST_VARIANCE = 1e-3


def squared_distances(a: Array, b: Array) -> Array:
    """Rows of `a` by rows of `b`."""
    distances = a @ (-2 * b.T)
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return np.maximum(distances, 0, out=distances)


def directions(points: Array) -> Array:
    """Each row scaled to length one."""
    return points / (np.sqrt(np.einsum("ij,ij->i", points, points))[:, None] + 1e-9)


def within_classes(points: Array, members: Array, shrinkage: float | None = None) -> tuple[Array, Array]:
    """The class means, and their pooled covariance drawn toward a sphere: more so the fewer rows there are."""
    counts, means = members.sum(axis=0), class_means(points, members)
    weighted = points * np.sqrt(members.sum(axis=1))[:, None]
    covariance = (weighted.T @ weighted - (means.T * counts) @ means) / counts.sum()
    return means, shrunk(covariance, _shrinkage(points, members) if shrinkage is None else shrinkage)


def class_means(points: Array, members: Array) -> Array:
    return members.T @ points / np.maximum(members.sum(axis=0), 1e-9)[:, None]


def _shrinkage(points: Array, members: Array) -> float:
    return float(np.clip(points.shape[1] / (points.shape[1] + 2 * members.sum()), 0.01, 0.9))


def shrunk(covariance: Array, shrinkage: float) -> Array:
    size = max(np.trace(covariance) / len(covariance), _LEAST_VARIANCE)
    return (1 - shrinkage) * covariance + shrinkage * size * np.eye(len(covariance))


@dataclass(frozen=True)
class LowRankWhitening:
    """The symmetric matrix scale * (I - axes @ axes.T), which is never written out. It multiplies like an array."""

    scale: float
    axes: Array

    __array_ufunc__ = None  # so that NumPy leaves `array @ squeeze` to this class
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.axes), len(self.axes)

    def __rmatmul__(self, rows: Array) -> Array:
        return self.scale * (rows - rows @ self.axes @ self.axes.T)

    def __matmul__(self, columns: Array) -> Array:
        return (columns.T @ self).T

    def __truediv__(self, divisor: float) -> "LowRankWhitening":
        return LowRankWhitening(self.scale / divisor, self.axes)


def whitened_classes(points: Array, members: Array, seed: int) -> tuple[Array, Array | LowRankWhitening]:
    """The class means, and the whitening of `within_classes`. Each row must belong to one class.

    Among very many columns the covariance is never formed. The whitening is then exact for up to 300 rows. With more,
    the spread outside the 300 main axes counts as the same in every direction.
    """
    n_rows, n_columns = points.shape
    if n_columns <= _MOST_FULL_COLUMNS:
        means, covariance = within_classes(points, members)
        return means, whitening(covariance)
    means, shrinkage = class_means(points, members), _shrinkage(points, members)
    residuals = (points - means[members.argmax(axis=1)]) * np.sqrt(members.sum(axis=1) / members.sum())[:, None]
    total = np.vdot(residuals, residuals)
    if n_rows > _MOST_FULL_COLUMNS:
        _, sizes, axes = _randomized_svd(residuals, _MOST_WHITENED_AXES, 2, seed)
        variances, axes = sizes**2, axes.T
    else:
        variances, mixes = (part[..., -_MOST_WHITENED_AXES:] for part in scipy.linalg.eigh(residuals @ residuals.T))
        axes = directions(mixes.T @ residuals).T
    elsewhere = max(total - variances.sum(), 0) / (n_columns - len(variances))
    sphere = shrinkage * max(total / n_columns, _LEAST_VARIANCE)
    along, across = ((1 - shrinkage) * variance + sphere for variance in (np.maximum(variances, elsewhere), elsewhere))
    return means, LowRankWhitening(float(across**-0.5), axes * np.sqrt(1 - np.sqrt(across / along)))


def whitening(covariance: Array) -> Array:
    """The matrix that, applied on the right, turns this covariance into the identity."""
    root = scipy.linalg.cholesky(covariance, check_finite=False)
    return scipy.linalg.solve_triangular(root, np.eye(len(root)), check_finite=False)


def principal_axes(centred: Array, most: int, seed: int) -> Array:
    """Columns by at most `most` directions, in which these points spread the most."""
    if centred.shape[1] <= 4 * most:
        return scipy.linalg.eigh(centred.T @ centred, check_finite=False)[1][:, ::-1][:, :most].copy()
    return _randomized_svd(centred, min(most, len(centred)), 3, seed)[2].T.copy()


def _randomized_svd(matrix: Array, n_axes: int, n_iter: int, seed: int) -> tuple[Array, Array, Array]:
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(matrix, n_axes, n_iter=n_iter, random_state=seed)
