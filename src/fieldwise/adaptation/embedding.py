"""The field's own coordinates, which no drift of a column changes, and interpolation in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.derived import Caching
from fieldwise.core.geometry import directions, principal_axes
from fieldwise.core.neighbours import Search
from fieldwise.features.encoding import Encoding

_MOST_AXES, _MAIN_AXES = 100, 40
_EVENNESS = 0.5


@dataclass(frozen=True)
class Embedding:
    """The field's rows, standardised by their own spread and turned to their principal axes."""

    encoding: Encoding
    centre: Array
    axes: Array
    main_axes: int
    lift: float

    @classmethod
    def learn(cls, field: Array, is_text: Array, usable: Array, vectors: Sequence[slice] = ()) -> "Embedding":
        encoding = Encoding.learn(field, is_text, usable, vectors, _EVENNESS)
        points = encoding.points(field)
        centre = points.mean(axis=0)
        points -= centre
        axes = principal_axes(points.astype(np.float32) if encoding.vectors else points, _MOST_AXES, 0).astype(float)
        main = _MOST_AXES if encoding.vectors else _MAIN_AXES
        return cls(encoding, centre, axes, main, usual_lift(points @ axes[:, :main]))

    def place(self, values: Array) -> Array:
        points = self.encoding.points(values)
        points -= self.centre
        return points @ self.axes

    def directions(self, placed: Array) -> Array:
        """Among many columns, the direction from the centre finds truer neighbours than distance does."""
        return lifted_directions(placed[:, : self.main_axes], self.lift)


@dataclass(frozen=True)
class Interpolator(Caching):
    """Shepard's interpolation between the nearest of some anchor rows."""

    embedding: Embedding
    anchors: Array
    neighbours: int = 8

    @classmethod
    def between(cls, embedding: Embedding, values: Array) -> "Interpolator":
        """Each is nudged a little, so that rounding never has to choose between anchors that are equally near."""
        anchors = embedding.directions(embedding.place(values))
        return cls(embedding, anchors + 1e-5 * np.random.default_rng(0).standard_normal(anchors.shape))

    def around(self, placed: Array, *, same: bool = False) -> tuple[Array, Array]:
        """Each row's nearest anchors and their weights. A row on an anchor gets just that one."""
        found, distances = self._search.nearest(self.embedding.directions(placed), self.neighbours + 1, same=same)
        closeness = 1 / (distances + 1e-8)
        return found, normalise(closeness - closeness[:, -1:] * (found.shape[1] > self.neighbours))

    @cached_property
    def _search(self) -> Search:
        return Search(self.anchors)


def interpolate(around: tuple[Array, Array], table: Array) -> Array:
    found, weights = around
    return np.einsum("ij,ijk->ik", weights, table[found])


def usual_lift(centred: Array) -> float:
    return 0.3 * (float(np.sqrt(np.mean(np.einsum("ij,ij->i", centred, centred)))) or 1.0)


def lifted_directions(centred: Array, lift: float) -> Array:
    """Directions as seen from a little above the centre, so that in few columns near and far still differ."""
    return directions(np.concatenate([centred, np.full((len(centred), 1), lift)], 1))
