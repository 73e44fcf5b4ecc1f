"""Exact nearest neighbours.

scikit-learn's search sets the threads of the whole process on every call, so it cannot run on our pool.
"""

from typing import Any

import numpy as np

from fieldwise.core.arrays import Array, as_rows
from fieldwise.core.kernels.compiled import inlined, kernel, map_blocks

_BLOCK, _PAIRS = 256, 2**19  # the fewest rows that are searched at once, and the fewest pairs
_GROUPS = 64


def nearest(points: Array, anchors: Array, k: int, *, same: bool = False) -> tuple[Array, Array]:
    """Each point's `k` nearest anchors and its squared distances to them. If `same`, a point is not its own anchor.

    Ties go to the earlier anchor.
    """
    return Search(anchors).nearest(points, k, same=same)


class Search:
    """Anchors that are ready for many searches."""

    def __init__(self, anchors: Array) -> None:
        self._anchors = as_rows(anchors, anchors.shape[-1])
        with np.errstate(all="ignore"):
            lengths = np.einsum("ij,ij->i", self._anchors, self._anchors)
            self._narrow, self._lengths = self._anchors.astype(np.float32), lengths.astype(np.float32)
        self._longest = float(lengths.max(initial=0))

    def nearest(self, points: Array, k: int, *, same: bool = False) -> tuple[Array, Array]:
        """Rough products, from BLAS in single precision, rule out the anchors that are too far beyond doubt."""
        anchors, shape = self._anchors, (len(points), max(1, min(k, len(self._anchors) - same)))
        found, distances = np.zeros(shape, np.intp), np.full(shape, np.inf)
        if not len(points) or not len(anchors):
            return found, distances
        points, groups = as_rows(points, anchors.shape[1]), max(_GROUPS, 2 * (shape[1] + same))
        with np.errstate(all="ignore"):
            rounding = (np.vecdot(points, points) + self._longest) * ((points.shape[1] + 4) * 2.0**-22)

        @np.errstate(all="ignore")
        def search(rows: slice) -> None:
            products, least = (-2 * points[rows]).astype(np.float32) @ self._narrow.T, np.empty(groups, np.float32)
            _measure(points, anchors, same, rows.start, products, self._lengths, rounding, least, found, distances)

        map_blocks(search, len(points), max(_BLOCK, _PAIRS // len(anchors)))
        return found, distances


@inlined
def keep_nearest(found: Array, distances: Array, candidate: int, distance: Any) -> None:
    """Put a candidate in its place in a sorted list of the nearest, if it has one. Ties go to the lower number."""
    place = len(found)
    while place and (distance, candidate) < (distances[place - 1], found[place - 1]):
        place -= 1
        if place + 1 < len(found):
            found[place + 1], distances[place + 1] = found[place], distances[place]
    if place < len(found):
        found[place], distances[place] = candidate, distance


@kernel
def _measure(
    points: Array,
    anchors: Array,
    same: int,
    start: int,
    products: Array,
    lengths: Array,
    rounding: Array,
    least: Array,
    found: Array,
    distances: Array,
) -> None:
    """For the rows from `start` that have `products`, the exact distances to the anchors that are left."""
    for at in range(len(products)):
        row, bound = start + at, np.inf
        if rounding[row] < 1e30:
            bound = _bound(products[at], lengths, found.shape[1] + same, least) + rounding[row] + 1e-35
        its_found, its_distances = found[row], distances[row]
        for group in range(len(least)):
            if least[group] > bound:
                continue
            for anchor in range(group, len(anchors), len(least)):
                if not (products[at, anchor] + lengths[anchor] > bound or (same and anchor == row)):
                    distance = 0.0
                    for j in range(points.shape[1]):
                        distance += (points[row, j] - anchors[anchor, j]) ** 2
                    keep_nearest(its_found, its_distances, anchor, distance)


@inlined
def _bound(products: Array, lengths: Array, k: int, least: Array) -> float:
    """Deal the anchors into groups in turn, and note the `least` rough distance in each.

    If k groups each have an anchor within some distance, so are the k nearest. Returns the least such distance.
    """
    bound = -np.inf
    for group in range(len(least)):
        least[group] = np.inf
    for first in range(0, len(products), len(least)):
        for group in range(min(len(least), len(products) - first)):
            anchor = np.uintp(first + group)
            least[group] = np.fmin(least[group], products[anchor] + lengths[anchor])
    for rough in least:
        nearer = np.int32(0)
        for group in range(len(least)):
            nearer = np.int32(nearer + (least[group] < rough))
        bound = max(bound, rough if nearer < k else -np.inf)
    return bound
