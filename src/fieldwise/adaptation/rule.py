"""The decision rule for one field: a function of each row on its own."""

from dataclasses import dataclass

import numpy as np
import scipy

from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.correction import Correction
from fieldwise.adaptation.corrections.clusters import SoftClasses
from fieldwise.adaptation.corrections.drift import Alignment
from fieldwise.adaptation.embedding import Embedding, Interpolator, interpolate
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.discriminant import Discriminant
from fieldwise.frozen.pool import Frozen
from fieldwise.meta.calibration import Calibration
from fieldwise.meta.model import Weighing

_SECOND_OPINION = 0.2  # a second alignment doubles the work, so it needs this much weight
_NEGLIGIBLE = 0.003  # in the Brier score. The clusters' term takes a search for each row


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
    calibration: Calibration = Calibration()  # noqa: RUF009

    @classmethod
    def distil(cls, candidates: Candidates, weighing: Weighing, embedding: Embedding) -> "Rule":
        """The rule that gives the weighted candidates on the sampled rows, and extends them best to other rows."""
        field, kept = candidates.shift.field, _most_credible(candidates, weighing.weights)
        corrections = tuple(candidates.proposals[number].correction for number in kept)
        plain, target = candidates.proba[~candidates.refined][kept], np.tensordot(weighing.weights, candidates.proba, 1)
        blend = normalise(np.bincount(candidates.proposal, weighing.weights)[kept])
        alone, wanted = (weighing.calibration(proba) for proba in (np.tensordot(blend, plain, 1), target))
        if _are_alike(alone, wanted):
            return cls(corrections, blend, None, weighing.calibration)._merged(candidates.shift.frozen, field, wanted)

        placed = embedding.place(field)
        discriminant = SoftClasses(placed).fit(normalise(target**2))
        parts = [*plain.astype(np.float64), discriminant.proba(placed)]
        # Each part counts as far as it tells how a row differs from its neighbours.
        interpolator = Interpolator.between(embedding, field)
        others = interpolator.around(placed, same=True)
        *differences, wanted = ((table - interpolate(others, table)).ravel() for table in (*parts, target))
        blend = scipy.optimize.nnls(np.column_stack(differences), wanted)[0]
        blend /= max(blend.sum(), 1)
        gains = target - np.tensordot(blend, parts, 1)
        clusters = ClusterTerm(discriminant, float(blend[-1]), interpolator, gains)
        return cls(corrections, blend[:-1], clusters, weighing.calibration)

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
        return self.calibration(proba)

    def points(self, frozen: Frozen, values: Array) -> Array:
        """The rows as the most credible correction sees them."""
        return frozen.encoding.points(self.corrections[0].aligned(values))

    def _merged(self, frozen: Frozen, field: Array, wanted: Array) -> "Rule":
        """With one alignment in between in place of two, if that gives what is `wanted` for half of the work."""
        first, last = self.corrections[0].alignment, self.corrections[-1].alignment
        if first is last or not isinstance(first, Alignment) or not (between := first.toward(last, self.weights[-1])):
            return self
        class_weights = np.prod([each.class_weights for each in self.corrections] ** self.weights[:, None], axis=0)
        merged = Rule((Correction(between, class_weights),), np.ones(1), None, self.calibration)
        return merged if _are_alike(merged.proba(frozen, field), wanted) else self


def _are_alike(proba: Array, wanted: Array) -> bool:
    return bool(np.square(proba - wanted).sum() < _NEGLIGIBLE * len(proba))


def _most_credible(candidates: Candidates, weights: Array) -> Array:
    """The positions of the proposals that share the best alignment, and perhaps of the best other one."""
    by_proposal = np.bincount(candidates.proposal, weights)
    order = np.argsort(-by_proposal, kind="stable")
    alignments = [candidates.proposals[number].correction.alignment for number in order]
    kept = np.array([each is alignments[0] for each in alignments])
    kept[kept.argmin()] |= by_proposal[order[kept.argmin()]] >= _SECOND_OPINION
    return order[kept]
