"""Distances, and the linear maps under which they are taken."""

import numpy as np
from scipy import linalg

from fieldwise.core.arrays import Array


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
    counts, n_columns = members.sum(axis=0), points.shape[1]
    means = members.T @ points / np.maximum(counts, 1e-9)[:, None]
    weighted = points * np.sqrt(members.sum(axis=1))[:, None]
    covariance = (weighted.T @ weighted - (means.T * counts) @ means) / counts.sum()
    if shrinkage is None:
        shrinkage = float(np.clip(n_columns / (n_columns + 2 * counts.sum()), 0.01, 0.9))
    return means, shrunk(covariance, shrinkage)


def shrunk(covariance: Array, shrinkage: float) -> Array:
    size = max(np.trace(covariance) / len(covariance), 1e-3)
    return (1 - shrinkage) * covariance + shrinkage * size * np.eye(len(covariance))


def whitening(covariance: Array) -> Array:
    """The matrix that, applied on the right, turns this covariance into the identity."""
    root = linalg.cholesky(covariance, check_finite=False)
    return linalg.solve_triangular(root, np.eye(len(root)), check_finite=False)
