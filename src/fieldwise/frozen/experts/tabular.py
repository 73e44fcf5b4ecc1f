"""The built-in classifiers. Each turns points into scores that act as log odds."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.discriminant import Discriminant
from fieldwise.core.geometry import whitened_classes
from fieldwise.frozen.experts import Member, Reads
from fieldwise.frozen.experts.forest import Forest
from fieldwise.frozen.experts.kernel_ridge import ANCHORS, Kernel

_ABSENT = -30.0
_CENTRES, _CENTRES_A_CLASS = 256, 12  # for a kernel. With plenty of labels it gets twice as many


@dataclass(frozen=True)
class Linear:
    discriminant: Discriminant
    floor: float = 1e-3

    reads, knows_shares = Reads.POINTS, False

    def scores(self, points: Array) -> Array:
        """Log probabilities, floored so that one overconfident expert cannot veto a class."""
        return np.log(self.discriminant.proba(points) + self.floor)


def fit_experts(points: Array, members: Array, seed: int, *, plenty: bool) -> list[Member]:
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
    n_anchors = max(_CENTRES * (1 + plenty), _CENTRES_A_CLASS * len(counts))
    by_relevance = np.sqrt(relevance / relevance.sum() / spread)
    return [
        Member(Forest.fit(points, members, seed, deep=plenty), 0.4),
        Member(Linear(Discriminant.of(means, white, absent)), 0.1),
        Member(Linear(Discriminant.of(credible, (within * redundancy(residuals)) ** -0.5, absent)), 0.1),
        Member(Kernel.reduced(points, members, by_relevance, 0.5, n_anchors), 0.3),
        Member(Kernel.reduced(points, members, whitening, 0.05, n_anchors), 0.15),
        Member(Kernel.reduced(points, members, None, 0.05, n_anchors), 0.25),
    ]


def redundancy(residuals: Array) -> float:
    """How many times over a rule that takes the columns as independent counts the same evidence."""
    scaled = residuals / (np.sqrt((residuals**2).sum(axis=0)) + 1e-6)
    n_rows, n_columns = residuals.shape
    return max(1.0, ((scaled @ scaled.T) ** 2).sum() / n_columns - n_columns / n_rows)
