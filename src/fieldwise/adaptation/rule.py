"""The decision rule for one field: a function of each row on its own."""

from dataclasses import dataclass

import numpy as np
import scipy

from fieldwise.adaptation.calibration import tempered
from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.correction import Correction
from fieldwise.adaptation.corrections.clusters import SoftClasses
from fieldwise.adaptation.embedding import Embedding, Interpolator, interpolate
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.discriminant import Discriminant
from fieldwise.frozen.pool import Frozen

_SECOND_OPINION = 0.2  # a second alignment doubles the work, so it needs this much weight
_NEGLIGIBLE = 0.1


@dataclass(frozen=True)
class ClusterTerm:
    """Gaussian classes fitted to the field, and what its sampled rows gained from their clusters beyond those."""

    discriminant: Discriminant
    weight: float
    interpolator: Interpolator
    gains: Array
    floor: float = 1e-5

    def added_to(self, proba: Array, values: Array) -> Array:
        placed = self.interpolator.embedding.place(values)
        proba = proba + self.weight * self.discriminant.proba(placed)
        return np.maximum(proba + interpolate(self.interpolator.around(placed), self.gains), self.floor)


@dataclass(frozen=True)
class Rule:
    corrections: tuple[Correction, ...]
    """The most credible first."""
    weights: Array
    clusters: ClusterTerm | None = None
    power: float = 1.0

    @classmethod
    def distil(cls, candidates: Candidates, weights: Array, embedding: Embedding, field: Array) -> "Rule":
        """The rule that gives the weighted candidates on the sampled rows, and extends them best to other rows."""
        kept = _most_credible(candidates, weights)
        corrections = tuple(candidates.proposals[number].correction for number in kept)
        plain = np.flatnonzero(~candidates.refined)[kept]
        if weights[plain].sum() > 1 - _NEGLIGIBLE:
            return cls(corrections, normalise(weights[plain]))

        target, placed = np.tensordot(weights, candidates.proba, 1), embedding.place(field)
        discriminant = SoftClasses(placed).fit(normalise(target**2))
        parts = [*candidates.proba[plain].astype(np.float64), discriminant.proba(placed)]
        # Each part counts as far as it tells how a row differs from its neighbours.
        interpolator = Interpolator.between(embedding, field)
        others = interpolator.around(placed, same=True)
        *differences, wanted = ((table - interpolate(others, table)).ravel() for table in (*parts, target))
        blend = scipy.optimize.nnls(np.column_stack(differences), wanted)[0]
        blend /= max(blend.sum(), 1)
        gains = target - np.tensordot(blend, parts, 1)
        return cls(corrections, blend[:-1], ClusterTerm(discriminant, float(blend[-1]), interpolator, gains))

    def proba(self, frozen: Frozen, values: Array) -> Array:
        seen: dict[int, Array] = {}
        proba = np.zeros((len(values), len(frozen.shares)))
        for correction, weight in zip(self.corrections, self.weights, strict=True):
            if weight > 0:
                if id(correction.alignment) not in seen:
                    seen[id(correction.alignment)] = frozen.proba(correction.aligned(values))
                proba += weight * correction.weigh(seen[id(correction.alignment)])
        if self.clusters is not None:
            proba = normalise(self.clusters.added_to(proba, values) * self.corrections[0].possible)
        return tempered(proba, self.power)

    def points(self, frozen: Frozen, values: Array) -> Array:
        """The rows as the most credible correction sees them."""
        return frozen.encoding.points(self.corrections[0].aligned(values))


def _most_credible(candidates: Candidates, weights: Array) -> Array:
    """The positions of the proposals that share the best alignment, and perhaps of the best other one."""
    by_proposal = np.bincount(candidates.proposal, weights)
    order = np.argsort(-by_proposal, kind="stable")
    alignments = [candidates.proposals[number].correction.alignment for number in order]
    kept = np.array([each is alignments[0] for each in alignments])
    kept[kept.argmin()] |= by_proposal[order[kept.argmin()]] >= _SECOND_OPINION
    return order[kept]
