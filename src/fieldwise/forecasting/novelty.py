"""Which rows are unlike any labelled row."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.derived import Caching
from fieldwise.core.neighbours import Search, nearest
from fieldwise.frozen.experts.kernel_ridge import ANCHORS

MOST_GROWTH = 4.0
_MARGIN = 1.1
_FEW_ANCHORS, _ROUNDING = 64, 1e-9
_SMALLEST_CLUSTER = 5


@dataclass(frozen=True)
class Novelty(Caching):
    """How far a row may lie from the nearest labelled row."""

    anchors: Array
    reach: float

    @classmethod
    def learn(cls, labelled: Array, field: Array | None = None) -> "Novelty":
        """The reach is a margin beyond where all but the loneliest labelled rows find a neighbour.

        If a whole `field` lies further out, that is a shift and not a reason to reject every row, so the reach grows.
        """
        anchors = np.unique(labelled[:ANCHORS], axis=0)
        apart = np.sqrt(nearest(anchors, anchors, 1, same=True)[1][:, 0]) if len(anchors) > 1 else np.ones(1)
        reach = np.quantile(apart, 0.99) * (_MARGIN + 0.5 / np.sqrt(len(apart)))
        if field is not None:
            further = np.median(np.sqrt(nearest(field, anchors, 1)[1])) / max(np.median(apart), 1e-9)
            reach *= np.clip(further, 1, MOST_GROWTH)
        return cls(anchors, float(reach))

    def including(self, taught: Array) -> "Novelty":
        return replace(self, anchors=np.vstack([self.anchors, taught[-ANCHORS:]]))

    def __call__(self, points: Array) -> Array:
        """Distance to the nearest labelled row, in reaches: over one is unfamiliar."""
        return np.sqrt(self._search.nearest(points, 1)[1][:, 0]) / self.reach

    def unfamiliar(self, points: Array) -> Array:
        """Whether each row is beyond reach. Most are plainly near one of a few anchors, and need no search."""
        few, lengths = self._few
        slack = (1 - _ROUNDING) * self.reach**2 - (1 + _ROUNDING) * np.vecdot(points, points)
        beyond = ~(np.minimum.reduce(points @ few + lengths, 1) < slack)
        if len(unsure := beyond.nonzero()[0]):
            beyond[unsure] = self(points[unsure]) > 1
        return beyond

    def new_clusters(self, field: Array) -> tuple[float, ...]:
        """The share of the field in each group of unfamiliar rows that are within reach of each other."""
        strange, least = field[self(field) > 1], max(_SMALLEST_CLUSTER, len(field) // 200)
        if len(strange) < least:
            return ()
        from sklearn.cluster import DBSCAN

        groups = DBSCAN(eps=self.reach, min_samples=_SMALLEST_CLUSTER).fit_predict(strange)
        sizes = np.sort(np.bincount(groups[groups >= 0]))[::-1]
        return tuple((sizes[sizes >= least] / len(field)).tolist())

    @cached_property
    def _few(self) -> tuple[Array, Array]:
        """Some anchors as columns, times minus two, and their squared lengths."""
        few = self.anchors[:: 1 + len(self.anchors) // _FEW_ANCHORS]
        return -2 * few.T, (1 + _ROUNDING) * np.vecdot(few, few)

    @cached_property
    def _search(self) -> Search:
        return Search(self.anchors)
