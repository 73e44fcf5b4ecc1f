"""Rows that are copies of labelled rows. They would vouch for those, and pass for independent evidence."""

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.geometry import squared_distances
from fieldwise.core.keys import canonical, row_keys

_BY_CHANCE = 1e-3  # of a field's rows at most may be taken for copies because they happen to equal a labelled row
_GAP = 2.5  # the rest of its class lies so many times as far away as a row's copies do
_LEAST_ORIGINALS = 5  # fewer clumps are a class's own modes
_MOST_COPIES, _PROBES, _BLOCK_CELLS = 200, 12, 2**22


def with_exact_copies(values: Array, codes: Array) -> Array:
    """In each class that consists mostly of near duplicates, as from oversampling, each set gets the same values."""
    sizes = np.bincount(codes)
    if values.shape[1] < 3 or sizes.max() < 2 * _LEAST_ORIGINALS:  # in a plane, chance makes such clumps
        return values
    order, source = np.argsort(row_keys(values)), np.arange(len(values))
    points, codes = _standardised(values)[order], codes[order]
    for code in np.flatnonzero(sizes >= 2 * _LEAST_ORIGINALS):
        own, members = np.flatnonzero(codes == code), points[codes == code]
        if np.mean(_originals(members[:_PROBES], members, members[:0]) >= 0) < 0.5:
            continue
        others, blocks = points[codes != code], np.array_split(members, 1 + len(own) * len(points) // _BLOCK_CELLS)
        found = np.concatenate([_originals(block, members, others) for block in blocks])
        if np.mean(found >= 0) > 0.5 and len(np.unique(found[found >= 0])) >= _LEAST_ORIGINALS:
            source[order[own[found >= 0]]] = order[own[found[found >= 0]]]
    return values if (source == np.arange(len(values))).all() else values[source]


def _standardised(values: Array) -> Array:
    filled = np.ma.masked_invalid(values) if np.isnan(values).any() else values
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.ma.filled((filled - filled.mean(axis=0)) / filled.std(axis=0), 0), posinf=0, neginf=0)


def _originals(some: Array, members: Array, others: Array) -> Array:
    """For `some` members of a class: the first member of each one's clump, or -1. No clump holds `others`."""
    distances, most = squared_distances(some, members), min(len(members) // _LEAST_ORIGINALS, _MOST_COPIES)
    near = np.argpartition(distances, most, axis=1)[:, : most + 1]
    near = np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(axis=1), 1)
    reach = np.take_along_axis(distances, near, 1)
    stranger = squared_distances(some, others).min(axis=1, keepdims=True, initial=np.inf)
    ends = (reach[:, :-1] > 1e-9) & (reach[:, :-1] < np.minimum(reach[:, 1:] / _GAP**2, stranger))
    inside = np.logical_or.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    return np.where(ends.any(axis=1), np.where(inside, near[:, :-1], len(members)).min(axis=1), -1)


def are_distinctive(values: Array) -> Array:
    """The mask of the rows that no other is likely to equal, by the product of their cells' frequencies.

    A value that is seen once gets Good and Turing's estimate. Columns may depend on each other, so where whole rows
    repeat and no column has mostly values of its own, the product is not trusted.
    """
    n, log_proba, most_values = len(values), np.zeros(len(values)), 0
    for column in canonical(values).T:
        _, which, counts = np.unique(column, return_inverse=True, return_counts=True)
        once = min(1, (2 * (counts == 2).sum() + 1) / max((counts == 1).sum(), 1))
        log_proba += np.log(np.where(counts == 1, once, counts) / n)[which]
        most_values = max(most_values, len(counts))
    different = len(np.unique(row_keys(values)))
    return (log_proba < np.log(_BY_CHANCE / max(n, 1))) & (different == n or 2 * most_values > different)
