"""Undo a drift of the number columns and the vectors."""

from dataclasses import dataclass

import numpy as np

from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.correction import KEPT, Correction, Proposal
from fieldwise.adaptation.diagnosis import Step, extent
from fieldwise.adaptation.shift import Shift
from fieldwise.core.arrays import Array
from fieldwise.core.shares import tilt
from fieldwise.features.encoding import Encoding
from fieldwise.frozen.labelled import Labelled


@dataclass(frozen=True)
class Alignment:
    """Brings field values onto the labelled rows' scale: each number column times `stretch`, plus `shift`."""

    encoding: Encoding
    stretch: Array
    shift: Array
    compressed: bool
    """Whether this happens on the encoding's arcsinh scale, where a shift in a long tail is a change of gain."""
    offsets: Array
    """One for each value of the vectors, which are moved but never stretched."""

    @classmethod
    def matching(
        cls, encoding: Encoding, labelled: Labelled, field: Array, shares: Array, *, shift_only: bool = False
    ) -> "Alignment":
        """Give each column the mean and spread that the labelled classes would have if mixed in these `shares`.

        Matching the labelled rows as they happen to be mixed would mistake a change of shares for a drift.
        """
        weights = labelled.weights * (shares / np.maximum(labelled.counts, 1e-12))[labelled.codes]
        weights /= weights.sum()
        target, seen = (_within_reach(encoding, values) for values in (labelled.values, field))
        if shift_only:
            target, seen = encoding.compress(target), encoding.compress(seen)
        (target_mean, target_spread), (seen_mean, seen_spread) = _moments(target, weights), _moments(seen, None)
        floor = 0.05 * encoding.unit
        stretch = np.ones(len(floor)) if shift_only else (target_spread + floor) / (seen_spread + floor)
        gaps = (
            each.scale * (weights @ each.points(labelled.values) - each.points(field).mean(axis=0))
            for each in encoding.vectors
        )
        offsets = np.concatenate([np.empty(0), *gaps])
        return cls(encoding, stretch, np.nan_to_num(target_mean - seen_mean * stretch), shift_only, offsets)

    def __call__(self, values: Array) -> Array:
        columns, stretch, shift = self.encoding.numbers, np.ones(values.shape[1]), np.zeros(values.shape[1])
        stretch[columns], shift[columns], shift[self.encoding.in_vectors] = self.stretch, self.shift, self.offsets
        with np.errstate(over="ignore"):
            aligned = values * stretch
            aligned += shift
        if self.compressed:
            aligned[:, columns] = self.encoding.shifted(values[:, columns], self.shift)
        return aligned


def propose(shift: Shift) -> list[Proposal]:
    """A new offset or gain; and unless on vectors, a new offset and spread, also with the shares as they were."""
    frozen, field, found, priors = shift.frozen, shift.field, shift.mismatch.shares, shift.frozen.training.priors
    can_drift = len(frozen.encoding.numbers) or frozen.encoding.vectors
    if shift.among_labelled or not (shift.enough and shift.moved and can_drift):
        return []
    usual = shift.test.labelled.shares if priors is None else priors
    start, rounds = ((found + usual) / 2, 2) if priors is None else (priors, 1)
    weights, shifted = Correction.none(frozen).class_weights, _fitted(shift, start, rounds, shift_only=True)
    offset = Proposal("shifted", Correction(shifted, weights), frozen.proba(shifted(field)))
    if shift.on_vectors:
        return [offset]
    steady = _fitted(shift, usual, 1)
    drifted = _fitted(shift, found, 3) if priors is None else _fitted(shift, priors, 1)
    proba, evidence = frozen.proba(steady(field)), {"same shares when separable": frozen.accuracy - 0.75}
    return [
        offset,
        Proposal("drifted", Correction(drifted, weights), frozen.proba(drifted(field))),
        Proposal("drifted, same shares", Correction(steady, tilt(proba, usual) * (usual > 0)), proba, evidence),
    ]


def describe(candidates: Candidates, weights: Array) -> Step:
    name, realigned = "undo a drift of the columns", candidates.realigned
    if not candidates.facts.moved:
        return Step(name, False, "No drift shows: the labelled classes, in some mix, look just like the field.")
    if candidates.facts.among_labelled:
        return Step(name, False, "The field's rows lie among the labelled rows, so the rule was learned for them.")
    if not realigned.any():
        return Step(name, False, "The field differs from the labelled rows, but no column holds numbers.")
    before, after = np.exp(candidates.statistics.excess[[0, (weights * realigned + realigned).argmax()]])
    reason = (
        f"The field's rows lie {before:.1f} times as far from labelled rows as those do from each other, and "
        f"{after:.1f} times once the columns are shifted back. {extent(weights @ realigned)}"
    )
    return Step(name, bool(weights @ realigned > KEPT), reason)


def _fitted(shift: Shift, shares: Array, rounds: int, shift_only: bool = False) -> Alignment:
    """Fit the alignment and the shares in turn, and keep the round that leaves the least unexplained."""
    tried, encoding = [], shift.frozen.encoding
    for _ in range(rounds):
        alignment = Alignment.matching(encoding, shift.test.labelled, shift.field, shares, shift_only=shift_only)
        if rounds == 1:
            return alignment
        left = shift.test.mismatch(alignment(shift.field))
        tried.append((left.closest, alignment))
        shares = left.shares
    return min(tried, key=lambda pair: pair[0])[1]


def _within_reach(encoding: Encoding, values: Array) -> Array:
    """The number columns, with wild cells such as 999999 for "unknown" drawn in so that they cannot move a mean."""
    numbers = values[:, encoding.numbers]
    ordered = np.sort(numbers, axis=0)
    last = np.maximum((~np.isnan(numbers)).sum(axis=0) - 1, 0)
    low, high = (ordered[np.round(share * last).astype(np.intp), np.arange(len(last))] for share in (0.05, 0.95))
    reach = 3 * np.maximum(high - low, encoding.unit)
    return np.clip(numbers, low - reach, high + reach)


def _moments(numbers: Array, weights: Array | None) -> tuple[Array, Array]:
    """Each column's mean and mean absolute deviation, over the cells that are filled. An empty column has no mean."""
    filled = ~np.isnan(numbers)
    shares = filled * (1.0 if weights is None else weights[:, None])
    totals = shares.sum(axis=0)
    shares /= np.maximum(totals, 1e-300)
    mean = np.nansum(shares * numbers, axis=0)
    return np.where(totals > 0, mean, np.nan), np.nansum(shares * np.abs(numbers - mean), axis=0)
