"""Measure whether the field is a mixture of the labelled classes, and which mixture comes closest."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.geometry import squared_distances
from fieldwise.core.shares import least_on_simplex

_FIELD_ROWS = 600


@dataclass(frozen=True)
class Mismatch:
    """Energy distances between the field and mixtures of the labelled classes, as shares of the field's own spread."""

    shares: Array
    """The closest mixture."""
    closest: float
    unchanged: float
    """The distance at the labelled rows' own shares."""
    noise: float
    """The size that sampling alone gives to these distances."""

    @property
    def misfit(self) -> float:
        """What no mixture explains, in units of noise."""
        return self.closest / self.noise


class ClassMixture:
    """The labelled classes, ready to be compared with fields."""

    def __init__(self, points: Array, members: Array) -> None:
        self._points = points.astype(np.float32)
        counts = members.sum(axis=0)
        self._shares = counts / counts.sum()
        self._averages = (members / np.maximum(counts, 1e-12)).astype(np.float32)
        self._between = (self._averages.T @ _distances(self._points, self._points) @ self._averages).astype(np.float64)
        self._self_pairs = (self._averages.astype(np.float64) ** 2).sum(axis=0)
        self._within = np.diag(self._between) / np.maximum(1 - self._self_pairs, 0.5)
        if self._self_pairs[counts > 0].min() > 0.99:  # one row a class shows no spread, but all rows together do
            self._within[:] = self._shares @ self._between @ self._shares / max(1 - self._shares @ self._shares, 0.5)

    def compare(self, field: Array) -> Mismatch:
        """Compare with a field whose rows are in random order."""
        field = field[:_FIELD_ROWS].astype(np.float32)
        n = len(field)
        to_classes = (_distances(field, self._points).mean(axis=0) @ self._averages).astype(np.float64)
        within, spread = self._within, float(_distances(field, field).sum(dtype=np.float64)) / max(n * (n - 1), 1)
        scale = max(spread, float(within @ self._shares), 1e-9)

        def distance(shares: Array) -> float:
            own_pairs = shares**2 @ (within * self._self_pairs)
            return float(2 * to_classes @ shares - shares @ self._between @ shares - own_pairs - spread) / scale

        gram = to_classes[:, None] + to_classes - self._between - spread * (n - 1) / n
        shares, present = np.zeros(len(gram)), self._shares > 0
        shares[present] = least_on_simplex(gram[np.ix_(present, present)] / scale)
        noise = float(shares**2 @ (within * self._self_pairs)) / scale + 1 / n
        return Mismatch(shares, distance(shares), distance(self._shares), noise)


def _distances(a: Array, b: Array) -> Array:
    distances = squared_distances(a, b)
    return np.sqrt(distances, out=distances)
