"""Let the field's own clusters correct the probabilities of their rows."""

from typing import Any

import numpy as np
from scipy.special import softmax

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
from fieldwise.meta.model import Weighing

_ROUNDS = 8
_RIDGE = 0.05
_FIELD_PER_LABEL = 5  # the field outweighs the labelled rows by at most this much


class Clusters:
    """Ways to follow a field's clusters. `labelled` rows, if they are like the field's, hold the classes down.

    Each takes and gives a stack of probabilities for the field's rows.
    """

    def __init__(
        self, embedding: Embedding, field: Array, labelled: Labelled | None, graph: NeighbourGraph | None = None
    ) -> None:
        placed = embedding.place(field)
        known = () if labelled is None else (embedding.place(labelled.values), labelled.members)
        self.graph = graph or NeighbourGraph(embedding, placed)
        self._views = [SoftClasses(placed, *known), SoftClasses(embedding.directions(placed))]

    def blend(self, proba: Array) -> Array:
        """Mix in the probabilities of near neighbours, whatever that does to the shares."""
        return _spread(self.graph.walk, proba, 0.6, 8)

    def diffuse(self, proba: Array) -> Array:
        """Spread the probabilities several steps along the neighbours, keeping each class's share."""
        return _with_shares_of(proba, normalise(_spread(self.graph.walk, proba, 0.85, 8) ** 2))

    def smooth(self, proba: Array) -> Array:
        """Spread the probabilities far along mutual neighbours, keeping each class's share."""
        return normalise(_with_shares_of(proba, _spread(self.graph.mutual_walk, proba, 0.95, 25)) ** 3)

    def regroup(self, proba: Array) -> Array:
        """Fit Gaussian classes to the field's own rows, decide again, and repeat."""
        current = _spread(self.graph.walk, normalise(proba**2), 0.8, 8)
        for _ in range(_ROUNDS):
            sharp = normalise(current**2)
            first, second = (classes.refitted(sharp) for classes in self._views)
            current = _spread(self.graph.walk, 0.4 * (first + second) + 0.2 * proba, 0.7, 4)
        return current


def _spread(walk: Any, proba: Array, onward: float, steps: int) -> Array:
    """One walk serves the whole stack."""
    side_by_side = spread(walk, np.concatenate(proba, axis=1, dtype=np.float32), onward, steps).astype(float)
    return side_by_side.reshape(proba.shape[1], len(proba), -1).swapaxes(0, 1)


def _with_shares_of(proba: Array, smoothed: Array) -> Array:
    return normalise(smoothed * tilt(smoothed, proba.mean(axis=1))[:, None])


class SoftClasses:
    """Refits a linear discriminant to soft labels without another pass over the rows' pairs of columns.

    The covariance within classes is the total covariance, which is whitened once, less that of the class means.
    Woodbury's identity inverts it.
    """

    def __init__(self, field: Array, labelled: Array | None = None, members: Array | None = None) -> None:
        points, weights = field, np.ones(len(field))
        if labelled is not None and members is not None:
            points = np.vstack([field, labelled])
            weights = np.r_[weights, members.sum(axis=1) * max(1, len(field) / _FIELD_PER_LABEL / len(labelled))]
        weights /= weights.sum()
        self._centre, self._weight = weights @ points, weights[0]
        centred = points - self._centre
        self._white = whitening(shrunk((centred.T * weights) @ centred, _RIDGE) / (1 - _RIDGE))
        self._field, known = np.split(centred @ self._white, [len(field)])
        held = np.zeros((0, 1)) if members is None else normalise(members) * weights[len(field) :, None]
        self._known_counts, self._known_sums = held.sum(axis=0), held.T @ known

    def fit(self, proba: Array) -> Discriminant:
        slopes, intercepts = self._fitted(proba)
        slopes = self._white @ slopes.T
        return Discriminant(slopes, intercepts - self._centre @ slopes)

    def refitted(self, proba: Array) -> Array:
        """The field's probabilities by the discriminant of each of a stack of soft labels."""
        slopes, intercepts = self._fitted(proba)
        return softmax(slopes @ self._field.T + intercepts[..., None], axis=-2).mT

    def _fitted(self, proba: Array) -> tuple[Array, Array]:
        """Classes by whitened columns, and the intercepts."""
        totals = np.ones(len(self._field)) @ proba
        counts = (self._weight * totals + self._known_counts + 1e-12)[..., None]
        means = (self._weight * (proba.mT @ self._field) + self._known_sums) / counts
        between = means * np.sqrt(counts)
        slopes = np.linalg.solve(np.eye(proba.shape[-1]) - between @ between.mT, between) / np.sqrt(counts)
        return slopes, np.log(totals / len(self._field) + 1e-12) - 0.5 * np.vecdot(slopes, means)


def describe(candidates: Candidates, weighing: Weighing) -> Step:
    weight, cut = weighing.weights @ candidates.refined, candidates.evidence.table(["cut"])[0, 0, 0]
    alike = f"At first, {1 - cut:.0%} of the pairs of similar field rows got the same class."
    return Step("follow the field's clusters", bool(weight > KEPT), f"{alike} {extent(weight)}")
