"""Distances, and the linear maps under which they are taken."""

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from fieldwise.core.arrays import Array
from fieldwise.core.compiled import kernel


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


def principal_axes(centred: Array, most: int, seed: int) -> Array:
    """Columns by at most `most` directions, in which these points spread the most."""
    if centred.shape[1] <= 4 * most:
        return linalg.eigh(centred.T @ centred, check_finite=False)[1][:, ::-1][:, :most].copy()
    return randomized_svd(centred, min(most, len(centred)), n_iter=3, random_state=seed)[2].T.copy()


def nearest(points: Array, anchors: Array, k: int, *, same: bool = False) -> tuple[Array, Array]:
    """Each point's `k` nearest anchors and its squared distances to them. If `same`, a point is not its own anchor.

    scikit-learn's search sets the threads of the whole process on every call, so it cannot run on our pool.
    """
    k = max(1, min(k, len(anchors) - same))
    found, distances = np.zeros((len(points), k), np.intp), np.full((len(points), k), np.inf)
    _smallest(points @ anchors.T, np.einsum("ij,ij->i", anchors, anchors), same, found, distances)
    return found, np.maximum(distances + np.einsum("ij,ij->i", points, points)[:, None], 0)


@kernel
def _smallest(products: Array, lengths: Array, skip_own: bool, found: Array, distances: Array) -> None:
    last = found.shape[1] - 1
    for row in range(len(products)):
        line, best, places, worst = products[row], distances[row], found[row], np.inf
        for anchor in range(len(lengths)):
            distance = lengths[anchor] - 2 * line[anchor]
            if distance < worst and not (skip_own and anchor == row):
                place = last
                while place > 0 and best[place - 1] > distance:
                    best[place], places[place] = best[place - 1], places[place - 1]
                    place -= 1
                best[place], places[place] = distance, anchor
                worst = best[last]
