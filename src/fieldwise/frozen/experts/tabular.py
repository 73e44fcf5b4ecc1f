"""The built-in classifiers. Each turns points into scores that act as log odds."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.discriminant import Discriminant
from fieldwise.core.geometry import whitened_classes
from fieldwise.frozen.experts import Expert, Member, Reads
from fieldwise.frozen.experts.forest import TREES, Forest
from fieldwise.frozen.experts.kernel_ridge import ANCHORS, Kernel

_ABSENT = -30.0
_CENTRES = 256  # a kernel gets a multiple of this, and once more with plenty of labels
_CENTRES_A_CLASS, _CENTRES_A_COLUMN = 12, 2


@dataclass(frozen=True)
class Linear:
    discriminant: Discriminant
    floor: float = 1e-3

    reads, knows_shares = Reads.POINTS, False

    def scores(self, points: Array) -> Array:
        """Log probabilities, floored so that one overconfident expert cannot veto a class."""
        return np.log(self.discriminant.proba(points) + self.floor)


@dataclass(frozen=True)
class Effort:
    """How much work the experts are worth."""

    plenty: bool = False
    """Whether there are labels enough for deeper trees and more centres."""
    n_trees: int = TREES
    idle: Container[int] = ()
    """The positions of those that the pool has no use for. They abstain."""


def fit_experts(points: Array, members: Array, seed: int, effort: Effort) -> list[Member]:
    """Trees, two linear rules and three kernels."""
    counts = members.sum(axis=0)
    means, white = whitened_classes(points, members, seed)
    spread = points.var(axis=0) + 1e-6
    between = counts @ (means - points.mean(axis=0)) ** 2 / counts.sum()
    within = np.maximum(spread - between, 0) + 0.1 * spread
    # How well each column alone tells the classes apart, beyond what chance would give it.
    chance = (len(counts) - 1) / len(points)
    relevance = np.maximum(between / within - chance, 0)
    relevance += 0.1 * relevance.mean() + 1e-6
    credible = points.mean(axis=0) + (means - points.mean(axis=0)) * relevance / (relevance + chance)
    residuals = points[:300] - means[members[:300].argmax(axis=1)]
    absent, whitening = _ABSENT * (counts == 0), white / np.sqrt((points[:ANCHORS] @ white).var(axis=0).sum() + 1e-9)
    needed = max(_CENTRES_A_CLASS * len(counts), _CENTRES_A_COLUMN * points.shape[1])
    n_anchors = _CENTRES * (1 + effort.plenty + (needed - 1) // _CENTRES)
    kernel = partial(Kernel.reduced, points, members, n_anchors=n_anchors)
    fits: list[tuple[Callable[[], Expert], float]] = [
        (lambda: Forest.fit(points, members, seed, effort.n_trees, deep=effort.plenty), 0.4),
        (lambda: Linear(Discriminant.of(means, white, absent)), 0.1),
        (lambda: Linear(Discriminant.of(credible, (within * redundancy(residuals)) ** -0.5, absent)), 0.1),
        (lambda: kernel(np.sqrt(relevance / relevance.sum() / spread), ridge=0.5), 0.3),
        (lambda: kernel(whitening, ridge=0.05), 0.15),
        (lambda: kernel(None, ridge=0.05), 0.25),
    ]
    abstains = Member(Linear(Discriminant(np.zeros(means.T.shape), np.zeros(len(counts)))), 0.0)
    return [abstains if place in effort.idle else Member(fit(), weight) for place, (fit, weight) in enumerate(fits)]


def redundancy(residuals: Array) -> float:
    """How many times over a rule that takes the columns as independent counts the same evidence."""
    scaled = residuals / (np.sqrt((residuals**2).sum(axis=0)) + 1e-6)
    n_rows, n_columns = residuals.shape
    return max(1.0, ((scaled @ scaled.T) ** 2).sum() / n_columns - n_columns / n_rows)
