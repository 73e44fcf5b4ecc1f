"""Ridge regression of soft labels on the features, in which no row has a say in its own result."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from fieldwise.core.arrays import Array
from fieldwise.core.geometry import principal_axes, squared_distances
from fieldwise.core.keys import row_keys
from fieldwise.features.encoding import Encoding
from fieldwise.frozen.experts.kernel_ridge import Kernel
from fieldwise.frozen.experts.vectors import Affine

_RIDGE = 1.0
_MOST_AXES, _LANDMARKS = 512, 192
_LANDMARK_REACH = 0.8


@dataclass(frozen=True)
class Rows:
    """Rows as a regression reads them."""

    points: Array
    sampled: Array
    """Each one's position among the rows that were learned from, or -1."""


@dataclass(frozen=True)
class Space:
    """Points whose mean square is one, shared evenly by the vectors and the other columns."""

    encoding: Encoding
    scale: Array
    centre: Array
    key_columns: Array
    keys: Array
    """Of the rows that were learned from, which are in this order. They cover enough columns to tell those apart."""

    @classmethod
    def learn(cls, encoding: Encoding, values: Array, key_columns: Array, proba: Array) -> "Space":
        """`values` are sorted by their keys. A column counts more if it goes with these first probabilities."""
        points, n_plain = encoding.points(values), encoding.first_of_vectors
        centre, variance = points.mean(axis=0), points.var(axis=0)
        means = proba.T @ (points[:, :n_plain] - centre[:n_plain]) / len(values)
        explained = (means**2 / (proba.mean(axis=0)[:, None] + 1e-9)).sum(axis=0) / (variance[:n_plain] + 1e-9)
        squares = np.ones(len(centre))
        squares[:n_plain] = np.sqrt(explained) + 0.1 * np.sqrt(explained.max(initial=0)) + 1e-6
        for block in np.split(np.arange(len(centre)), np.cumsum([n_plain, *(len(v.centre) for v in encoding.vectors)])):
            squares[block] /= squares[block] @ variance[block] or 1
        scale = np.sqrt(squares / (squares @ variance or 1))
        return cls(encoding, scale, centre * scale, key_columns, row_keys(values[:, key_columns]))

    def rows(self, values: Array) -> Rows:
        keys, points = row_keys(values.take(self.key_columns, axis=1)), self.encoding.points(values, np.float32)
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        sampled = np.where(self.keys[places] == keys, places, -1)
        return Rows(np.subtract(points * self.scale, self.centre, order="C"), sampled)


def key_columns(values: Array, firsts: Array) -> Array:
    """The two most varied of these columns if they tell the rows apart, as hashing all would take long."""
    varied = firsts[np.argsort([-len(np.unique(values[:, j])) for j in firsts], kind="stable")[:2]]
    return varied if len(np.unique(row_keys(values[:, varied]))) == len(np.unique(row_keys(values))) else firsts


@dataclass(frozen=True)
class Regression:
    """Gives how far each row's probabilities lie from their mean."""

    linear: Affine
    kernel: Kernel | None
    """On the columns that are no vectors."""
    left_out: Array
    """For each row that was learned from, what leaving it out changes. Its own guess would else count twice."""

    def __call__(self, rows: Rows) -> Array:
        found, sampled = self.linear.scores(rows.points), rows.sampled >= 0
        if self.kernel is not None:
            found += self.kernel.scores(np.ascontiguousarray(rows.points[:, : self.kernel.anchors.shape[1]]))
        found[sampled] += self.left_out[rows.sampled[sampled]]
        return found

    def beside(self, other: "Regression") -> "Regression":
        """Both results side by side, for the work of one. They must come from one basis."""
        own, its = self.linear, other.linear
        linear, kernel = Affine(np.c_[own.slopes, its.slopes], np.r_[own.intercepts, its.intercepts]), self.kernel
        if kernel and other.kernel:
            kernel = replace(kernel, coefficients=np.c_[kernel.coefficients, other.kernel.coefficients])
        return Regression(linear, kernel, np.c_[self.left_out, other.left_out])


class Basis:
    """The points, and Nyström's approximation to a Gaussian kernel, decomposed once for any number of targets."""

    def __init__(self, points: Array, n_plain: int) -> None:
        plain, design = points[:, :n_plain], points
        self._width, self._landmarks = points.shape[1], None
        if spread := float(np.square(plain).sum(axis=1).mean()):
            self._metric = np.full(n_plain, _LANDMARK_REACH / np.sqrt(spread))
            self._landmarks = np.unique(plain[:: -(-len(plain) // _LANDMARKS)], axis=0) * self._metric
            sizes, axes = scipy.linalg.eigh(np.exp(-squared_distances(self._landmarks, self._landmarks)))
            self._whitening = 2 * np.sqrt(spread) * axes / np.sqrt(sizes + 1e-3)
            design = np.c_[points, np.exp(-squared_distances(plain * self._metric, self._landmarks)) @ self._whitening]
        self._centre = design.mean(axis=0)
        self._axes = principal_axes(design := design - self._centre, _MOST_AXES, 0)
        self._turned = design @ self._axes
        self._inverse = 1 / (np.square(self._turned).sum(axis=0) + _RIDGE)[:, None]
        self._leverage = np.square(self._turned) @ self._inverse

    def left_out(self, proba: Array) -> Array:
        """Each row's result by the regression on all the others."""
        return self._solved(proba)[2]

    def fit(self, proba: Array) -> Regression:
        turned, fitted, left_out = self._solved(proba)
        slopes, kernel = self._axes @ turned, None
        if self._landmarks is not None:
            kernel = Kernel(self._metric, self._landmarks, self._whitening @ slopes[self._width :])
        return Regression(Affine(slopes[: self._width], -self._centre @ slopes), kernel, left_out - fitted)

    def _solved(self, proba: Array) -> tuple[Array, Array, Array]:
        targets = proba - proba.mean(axis=0)
        fitted = self._turned @ (slopes := self._inverse * (self._turned.T @ targets))
        return slopes, fitted, (fitted - self._leverage * targets) / (1 - self._leverage)
