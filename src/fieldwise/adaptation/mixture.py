"""Measure whether the field is a mixture of the labelled classes, and which mixture comes closest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.geometry import squared_distances
from fieldwise.core.shares import least_on_simplex
from fieldwise.meta.evidence import log_ratio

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
    pulls: Array
    """For each class, how fast the distance falls as the labelled shares move toward it, in standard errors."""
    apart: Array
    """For each class, its distance from the labelled rows' mixture, in units of its sampling noise."""

    @property
    def misfit(self) -> float:
        """What no mixture explains, in units of noise."""
        return self.closest / self.noise

    def features(self, labelled_shares: Array) -> dict[str, Any]:
        """For the meta-model."""
        return {
            "misfit": np.arcsinh(2 * self.misfit),
            "misfit at labelled shares": np.arcsinh(2 * self.unchanged / self.noise),
            "energy distance": np.arcsinh(100 * self.closest),
            "energy distance explained": np.arcsinh(2 * (self.unchanged - self.closest) / self.noise),
            "closest mixture": log_ratio(self.shares + labelled_shares / 20, labelled_shares),
            "closest mixture's change": np.abs(self.shares - labelled_shares).sum() / 2,
            "class pull": np.arcsinh(self.pulls),
            "class apart": np.arcsinh(self.apart),
        }


class ClassMixture:
    """The labelled classes, ready to be compared with fields."""

    def __init__(self, points: Array, members: Array) -> None:
        self._points = points.astype(np.float32)
        counts = members.sum(axis=0)
        self._shares = counts / counts.sum()
        self._averages = (members / np.maximum(counts, 1e-12)).astype(np.float32)
        to_classes, own = _distances(self._points, self._points) @ self._averages, members.sum(axis=1) / counts.sum()
        self._between = (self._averages.T @ to_classes).astype(np.float64)
        self._to_others = to_classes @ self._shares / np.maximum(1 - own, 1e-9)
        self._self_pairs = (self._averages.astype(np.float64) ** 2).sum(axis=0)
        self._within = np.diag(self._between) / np.maximum(1 - self._self_pairs, 0.5)
        if self._self_pairs[counts > 0].min() > 0.99:  # one row a class shows no spread, but all rows together do
            self._within[:] = self._shares @ self._between @ self._shares / max(1 - self._shares @ self._shares, 0.5)

    def compare(self, field: Array) -> Mismatch:
        """Compare with a field whose rows are in random order."""
        field = field[:_FIELD_ROWS].astype(np.float32)
        n = len(field)
        to_field = _distances(field, self._points).mean(axis=0)
        to_classes = (to_field @ self._averages).astype(np.float64)
        within, spread = self._within, float(_distances(field, field).sum(dtype=np.float64)) / max(n * (n - 1), 1)
        scale = max(spread, float(within @ self._shares), 1e-9)

        def distance(shares: Array) -> float:
            own_pairs = shares**2 @ (within * self._self_pairs)
            return float(2 * to_classes @ shares - shares @ self._between @ shares - own_pairs - spread) / scale

        gram = to_classes[:, None] + to_classes - self._between - spread * (n - 1) / n
        shares, present = np.zeros(len(gram)), self._shares > 0
        shares[present] = least_on_simplex(gram[np.ix_(present, present)] / scale)
        noise = float(shares**2 @ (within * self._self_pairs)) / scale + 1 / n
        return Mismatch(shares, distance(shares), distance(self._shares), noise, self._pulls(to_field), self._apart)

    def _pulls(self, to_field: Array) -> Array:
        """From the witness function: how much nearer each labelled row is to the field than to the other rows."""
        nearer = self._to_others - to_field
        means = nearer @ self._averages
        return (means - self._shares @ means) / (nearer.std() * np.sqrt(self._self_pairs) + 1e-6)

    @cached_property
    def _apart(self) -> Array:
        between = self._between + np.diag(self._within * self._self_pairs)
        distances = 2 * between @ self._shares - np.diag(between) - self._shares @ between @ self._shares
        return distances / (
            self._within @ self._shares * (self._self_pairs + self._shares**2 @ self._self_pairs) + 1e-9
        )


def _distances(a: Array, b: Array) -> Array:
    distances = squared_distances(a, b)
    return np.sqrt(distances, out=distances)
