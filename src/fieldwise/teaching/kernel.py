"""Which field rows err alike: the covariances of Gaussian processes on the rule's errors."""

from dataclasses import dataclass, fields

import numpy as np
import scipy

from fieldwise.adaptation.embedding import Embedding, Interpolator
from fieldwise.adaptation.graph import NeighbourGraph
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.geometry import directions, squared_distances, whitening, within_classes
from fieldwise.core.graphs import diffusion, link

_ONWARD = 0.99  # the chance that a walk along the neighbours takes another step
_SHARPNESS, _BY_CLASS = 3.0, 0.8
_DECAY = 1.5


@dataclass(frozen=True)
class KernelRows:
    """Some rows, described as `ErrorKernels` needs them. Single precision is enough, and twice as fast."""

    on_sample: "scipy.sparse.csr_array"
    directions: Array
    whitened: Array
    proba: Array

    def __getitem__(self, rows: Array | slice) -> "KernelRows":
        return KernelRows(*(getattr(self, field.name)[rows] for field in fields(self)))

    def followed_by(self, others: "KernelRows") -> "KernelRows":
        dense = (np.vstack([getattr(self, field.name), getattr(others, field.name)]) for field in fields(self)[1:])
        return KernelRows(scipy.sparse.vstack([self.on_sample, others.on_sample], "csr"), *dense)


class ErrorKernels:
    """One kernel for classes that form clusters, and one for classes that overlap."""

    def __init__(self, embedding: Embedding, sample: Array, proba: Array) -> None:
        placed = embedding.place(sample)
        self._interpolator = Interpolator.between(embedding, sample)
        self._width = _mean_square(self._interpolator.anchors) / _SHARPNESS
        reach = directions(diffusion(NeighbourGraph(embedding, placed).walk, _ONWARD))
        self._joined = reach @ reach.T
        white = whitening(within_classes(placed, normalise(proba**2), 0.05)[1])
        self._white = white / np.sqrt(_mean_square(placed @ white))

    def describe(self, values: Array, proba: Array) -> KernelRows:
        embedding = self._interpolator.embedding
        found, weights = self._interpolator.around(placed := embedding.place(values))
        on_sample = link(found, weights.astype(np.float32), len(self._joined))
        parts = embedding.directions(placed), placed @ self._white, proba
        return KernelRows(on_sample, *(part.astype(np.float32) for part in parts))

    def local(self, some: KernelRows, others: KernelRows) -> Array:
        """A Gaussian kernel plus a diffusion kernel on the neighbour graph, times the cosine of the probabilities.

        Diffusion lets one answer correct a whole cluster, even one that the rule was confident about.
        """
        covariance = np.exp(squared_distances(some.directions, others.directions) * (-1 / self._width))
        covariance += some.on_sample @ np.ascontiguousarray((others.on_sample @ self._joined).T)
        covariance *= (_BY_CLASS / 2 * directions(some.proba)) @ directions(others.proba).T + (1 - _BY_CLASS) / 2
        return covariance

    def broad(self, some: KernelRows, others: KernelRows) -> Array:
        """An exponential kernel where the classes are round, plus that cosine, which can learn any confusion."""
        distances = np.sqrt(squared_distances(some.whitened, others.whitened))
        return np.exp(-_DECAY * distances) + directions(some.proba) @ (directions(others.proba).T / 2)


def _mean_square(points: Array) -> float:
    """Of the distance between two of them."""
    return max(2 * float(points.var(axis=0).sum()), 1e-3)
