"""Which field rows err alike: the covariances of Gaussian processes on the rule's errors."""

from dataclasses import dataclass, fields

import numpy as np
import scipy

from fieldwise.adaptation.embedding import Embedding, Interpolator
from fieldwise.adaptation.graph import NeighbourGraph
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.geometry import directions, squared_distances, whitening, within_classes
from fieldwise.core.graphs import diffusion, link
from fieldwise.core.kernels.compiled import map_blocks

_ONWARD = 0.99  # the chance that a walk along the neighbours takes another step
_SHARPNESS, _BY_CLASS = 3.0, 0.8
_DECAY = 1.5
_COLUMNS = 128  # of a covariance stay within the cache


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

    def __init__(self, embedding: Embedding, sample: Array, proba: Array, graph: NeighbourGraph | None = None) -> None:
        placed = embedding.place(sample)
        self._interpolator = Interpolator.between(embedding, sample)
        self._width = _mean_square(self._interpolator.anchors) / _SHARPNESS
        self._joined = diffusion((graph or NeighbourGraph(embedding, placed)).walk, _ONWARD)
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
        covariance = np.empty((len(some.proba), len(others.proba)), np.float32)
        by_class = _BY_CLASS / 2 * directions(some.proba)

        def fill(columns: slice) -> None:
            few = others[columns]
            block = np.exp(squared_distances(some.directions, few.directions) * (-1 / self._width))
            block += some.on_sample @ np.ascontiguousarray((few.on_sample @ self._joined).T)
            np.multiply(block, by_class @ directions(few.proba).T + (1 - _BY_CLASS) / 2, out=covariance[:, columns])

        map_blocks(fill, len(others.proba), _COLUMNS)
        return covariance

    def broad(self, some: KernelRows, others: KernelRows) -> Array:
        """An exponential kernel where the classes are round, plus that cosine, which can learn any confusion."""
        distances = np.sqrt(squared_distances(some.whitened, others.whitened))
        return np.exp(-_DECAY * distances) + directions(some.proba) @ (directions(others.proba).T / 2)


def _mean_square(points: Array) -> float:
    """Of the distance between two of them."""
    return max(2 * float(points.var(axis=0).sum()), 1e-3)
