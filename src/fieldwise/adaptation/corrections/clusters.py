"""Let the field's own clusters correct the probabilities of their rows."""

import numpy as np

from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.correction import KEPT
from fieldwise.adaptation.diagnosis import Step, extent
from fieldwise.adaptation.embedding import Embedding
from fieldwise.adaptation.graph import NeighbourGraph
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.discriminant import Discriminant
from fieldwise.core.geometry import shrunk, whitening
from fieldwise.core.graphs import spread
from fieldwise.core.shares import tilt
from fieldwise.frozen.labelled import Labelled

_ROUNDS = 8
_RIDGE = 0.05
_FIELD_PER_LABEL = 5  # the field outweighs the labelled rows by at most this much


class Clusters:
    """Ways to follow a field's clusters. `labelled` rows, if they are like the field's, hold the classes down."""

    def __init__(self, embedding: Embedding, field: Array, labelled: Labelled | None) -> None:
        placed = embedding.place(field)
        directions = embedding.directions(placed)
        known = () if labelled is None else (embedding.place(labelled.values), labelled.members)
        self.graph = NeighbourGraph(embedding, placed)
        self._views = [(placed, SoftClasses(placed, *known)), (directions, SoftClasses(directions))]

    def blend(self, proba: Array) -> Array:
        """Mix in the probabilities of near neighbours, whatever that does to the shares."""
        return spread(self.graph.walk, proba, 0.6, 8)

    def diffuse(self, proba: Array) -> Array:
        """Spread the probabilities several steps along the neighbours, keeping each class's share."""
        return _with_shares_of(proba, normalise(spread(self.graph.walk, proba, 0.85, 8) ** 2))

    def smooth(self, proba: Array) -> Array:
        """Spread the probabilities far along mutual neighbours, keeping each class's share."""
        return normalise(_with_shares_of(proba, spread(self.graph.mutual_walk, proba, 0.95, 25)) ** 3)

    def regroup(self, proba: Array) -> Array:
        """Fit Gaussian classes to the field's own rows, decide again, and repeat."""
        current = spread(self.graph.walk, normalise(proba**2), 0.8, 8)
        for _ in range(_ROUNDS):
            sharp = normalise(current**2)
            refitted = np.mean([classes.fit(sharp).proba(points) for points, classes in self._views], axis=0)
            current = spread(self.graph.walk, 0.8 * refitted + 0.2 * proba, 0.7, 4)
        return current


def _with_shares_of(proba: Array, smoothed: Array) -> Array:
    return normalise(smoothed * tilt(smoothed, proba.mean(axis=0)))


class SoftClasses:
    """Refits a discriminant to soft labels without another pass over the rows' pairs of columns.

    The covariance within classes is the total covariance, which is found once, less that of the class means.
    """

    def __init__(self, field: Array, labelled: Array | None = None, members: Array | None = None) -> None:
        self._known, self._points, weights = members, field, np.ones(len(field))
        if labelled is not None and members is not None:
            self._points = np.vstack([field, labelled])
            weights = np.r_[weights, members.sum(axis=1) * max(1, len(field) / _FIELD_PER_LABEL / len(labelled))]
        self._weights = weights / weights.sum()
        self._centre = self._weights @ self._points
        centred = self._points - self._centre
        self._total = shrunk((centred.T * self._weights) @ centred, _RIDGE) / (1 - _RIDGE)

    def fit(self, proba: Array) -> Discriminant:
        members = proba if self._known is None else np.vstack([proba, normalise(self._known)])
        members = members * self._weights[:, None]
        counts = members.sum(axis=0) + 1e-12
        means = (members.T @ self._points + 1e-12 * self._centre) / counts[:, None]
        between = (means - self._centre) * np.sqrt(counts)[:, None]
        return Discriminant.of(means, whitening(self._total - between.T @ between), np.log(proba.mean(axis=0) + 1e-12))


def describe(candidates: Candidates, weights: Array) -> Step:
    weight = weights @ candidates.refined
    alike = f"At first, {1 - candidates.statistics.cut[0]:.0%} of the pairs of similar field rows got the same class."
    return Step("follow the field's clusters", bool(weight > KEPT), f"{alike} {extent(weight)}")
