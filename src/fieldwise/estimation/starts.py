"""Where EM starts: the moments of a first, hard division of the rows."""

from functools import partial

import numpy as np
from scipy.cluster.vq import vq
from sklearn.cluster import KMeans

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.inputs.rows import Rows
from fieldwise.core.keys import row_keys
from fieldwise.core.moments import Moments

START_ROWS = 20_000


def filled(values: Array, means: Array) -> Array:
    """Missing values set to their column's mean. EM then replaces that guess with better ones."""
    missing = np.isnan(values)
    return np.where(missing, means, values) if missing.any() else values


def class_moments(rows: Rows, likelihoods: Array, means: Array, diagonal: bool) -> Moments:
    """Each row shared among the classes that its label allows."""
    memberships = normalise(likelihoods) * (likelihoods > 0)
    return rows.sum(partial(_class_moments, memberships=memberships, means=means, diagonal=diagonal))


def _class_moments(rows: Rows, memberships: Array, means: Array, diagonal: bool) -> Moments:
    return Moments.of(filled(rows.values, means), memberships[rows.labels] * rows.counts[:, None], diagonal=diagonal)


def nearest(points: Array, centres: Array) -> Array:
    """Rows by centres: a one at each row's nearest."""
    return one_hot(vq(points - centres[0], centres - centres[0], check_finite=False)[0], len(centres))


def divide(points: Array, weights: Array, n_parts: int, seed: int, *, rough: bool = False) -> Array:
    """Rows by parts: each row's weight, in the column of its k-means cluster. Too few rows leave parts empty.

    A rough division takes just two steps from rows drawn at random, so its parts follow the rows' density.
    """
    n_found = min(n_parts, len(points))
    if n_found <= 1:
        return one_hot(np.zeros(len(points)), n_parts) * weights[:, None]
    if rough:
        centres = points[np.random.default_rng(seed).choice(len(points), n_found, False, weights / weights.sum())]
        for _ in range(2):
            members = nearest(points, centres) * weights[:, None]
            centres = normalise(members.T) @ points
        return np.pad(members, ((0, 0), (0, n_parts - n_found)))
    distinct = len(np.unique(row_keys(points.astype(np.float32).astype(np.float64))))
    parts = KMeans(min(n_found, distinct), n_init=3, random_state=seed).fit(points, sample_weight=weights).labels_
    return one_hot(parts, n_parts) * weights[:, None]


def divide_classes(
    values: Array, points: Array, members: Array, n_parts: Array, seed: int, *, diagonal: bool, rough: bool = False
) -> tuple[Moments, Array]:
    """The moments of `n_parts[k]` clusters of each class k, and their owners. `points` place the rows for k-means."""
    found = []
    for weights, count in zip(members.T, n_parts, strict=True):
        inside = np.flatnonzero(weights)
        parts = divide(points[inside], weights[inside], count, seed, rough=rough)
        found.append(Moments.of(values[inside], parts, diagonal=diagonal))
    return Moments.stack(found), np.repeat(np.arange(len(n_parts)), n_parts)
