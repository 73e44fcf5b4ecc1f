"""The labelled rows as a stream is compared with them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldwise.adaptation.comparison import ShiftTest
from fieldwise.core.arrays import Array
from fieldwise.core.derived import Caching
from fieldwise.core.geometry import principal_axes, whitening, within_classes
from fieldwise.core.moments import Moments
from fieldwise.core.neighbours import Search
from fieldwise.forecasting.novelty import Novelty
from fieldwise.frozen.pool import Frozen

_MOST_AXES = 64


@dataclass(frozen=True)
class Reference(Caching):
    frozen: Frozen
    axes: Array
    """Covariances are taken along these, which bounds the work of a step."""
    metric: Array
    """To coordinates in which the labelled classes are round, for finding a row's neighbours."""
    reach: float
    """A row that lies further than this from every labelled row is unfamiliar."""

    @classmethod
    def learn(cls, frozen: Frozen) -> "Reference":
        test = ShiftTest(frozen)
        points, width, seed = test.points, test.points.shape[1], frozen.training.seed
        axes = np.eye(width) if width <= _MOST_AXES else principal_axes(points - points.mean(axis=0), _MOST_AXES, seed)
        metric = axes @ whitening(within_classes(points @ axes, test.labelled.members, 0.2)[1])
        return cls(frozen, axes, metric, max(Novelty.learn(points).reach, 1e-9))

    def facing(self, values: Array, placed: Array) -> "Reference":
        """With each axis pointing as it did when these rows were placed. LAPACK may choose either way."""
        filled = placed.any(axis=1)
        if len(self.axes) <= _MOST_AXES or not filled.any():
            return self
        now, then = self.place_values(values[filled]), placed[filled]
        signs = np.where((now * (then - then.mean(axis=0))).sum(axis=0) < 0, -1, 1)
        return replace(self, axes=self.axes * signs, metric=self.metric * signs)

    @cached_property
    def test(self) -> ShiftTest:
        return ShiftTest(self.frozen)

    @cached_property
    def classes(self) -> Moments:
        return Moments.of(self.test.points, self.test.labelled.members, diagonal=True)

    @property
    def residuals(self) -> Moments:
        return Moments.of((self.test.points - self.classes.means[self.test.labelled.codes]) @ self.axes)

    @property
    def n_numbers(self) -> int:
        return len(self.frozen.encoding.numbers)

    def place(self, points: Array) -> Array:
        return (points @ self.metric).astype(np.float32)

    def place_values(self, values: Array) -> Array:
        return self.place(self.frozen.encoding.points(values))

    def squared_distances(self, placed: Array) -> Array:
        """The squared distance from each placed row to the nearest labelled one."""
        return self._search.nearest(placed, 1)[1][:, 0]

    def values_at(self, points: Array, values: Array) -> Array:
        """Several versions of the same rows, whose numbers and vectors have been moved to `points`. NaN stays NaN."""
        encoding, moved = self.frozen.encoding, np.repeat(values[None], len(points), axis=0)
        numbers = encoding.expand(points[..., : self.n_numbers] * encoding.scale + encoding.centre)
        moved[..., encoding.numbers] = np.where(np.isnan(values[:, encoding.numbers]), np.nan, numbers)
        points = points[..., encoding.first_of_vectors :]
        for vector in encoding.vectors:
            own, points = np.split(points, [len(vector.centre)], axis=-1)
            missing = np.isnan(values[:, vector.span])
            moved[..., vector.span] = np.where(missing, np.nan, own * vector.scale + vector.centre)
        return moved

    @cached_property
    def _search(self) -> Search:
        return Search(self.place(self.test.points))
