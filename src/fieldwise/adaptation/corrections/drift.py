"""Undo a drift of the number columns and the vectors."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.comparison import COMPARED_ROWS, View
from fieldwise.adaptation.correction import KEPT, Correction, Proposal
from fieldwise.adaptation.diagnosis import Step, extent
from fieldwise.adaptation.mixture import Mismatch
from fieldwise.adaptation.shift import Shift
from fieldwise.core.arrays import Array
from fieldwise.core.shares import tilt
from fieldwise.features.encoding import Encoding
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.side_by_side import side_by_side
from fieldwise.meta.evidence import log_ratio
from fieldwise.meta.model import Weighing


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

    def in_part(self, weights: Array) -> "Alignment":
        """With each number column moved only this part of the way."""
        return replace(self, stretch=1 + weights * (self.stretch - 1), shift=weights * self.shift)

    def toward(self, other: object, part: float) -> "Alignment | None":
        """So much of the way to another alignment, or to none, if one alignment can express that."""
        other = replace(self.in_part(np.zeros(1)), offsets=0 * self.offsets) if other is None else other
        if not isinstance(other, Alignment) or other.compressed != self.compressed:
            return None
        own, its = ((each.stretch, each.shift, each.offsets) for each in (self, other))
        stretch, shift, offsets = (mine + part * (theirs - mine) for mine, theirs in zip(own, its, strict=True))
        return replace(self, stretch=stretch, shift=shift, offsets=offsets)

    def __call__(self, values: Array) -> Array:
        columns, stretch, shift = self.encoding.numbers, np.ones(values.shape[1]), np.zeros(values.shape[1])
        stretch[columns], shift[columns], shift[self.encoding.in_vectors] = self.stretch, self.shift, self.offsets
        with np.errstate(over="ignore"):
            aligned = values * stretch
            aligned += shift
        if self.compressed:
            aligned[:, columns] = self.encoding.shifted(values[:, columns], self.shift)
        return aligned


class Matcher:
    """Finds alignments of one field to the labelled rows. What does not depend on the class shares is found once."""

    def __init__(self, encoding: Encoding, labelled: Labelled, field: Array) -> None:
        self._encoding, self._labelled = encoding, labelled
        self._target, self._seen = (_within_reach(encoding, values) for values in (labelled.values, field))
        self._vectors = [
            (each, each.points(labelled.values), each.points(field).mean(axis=0)) for each in encoding.vectors
        ]

    def at(self, shares: Array, *, shift_only: bool = False) -> Alignment:
        """Give each column the mean and spread that the labelled classes would have if mixed in these `shares`.

        Matching the labelled rows as they happen to be mixed would mistake a change of shares for a drift.
        """
        labelled, floor = self._labelled, 0.05 * self._encoding.unit
        weights = labelled.weights * (shares / np.maximum(labelled.counts, 1e-12))[labelled.codes]
        weights /= weights.sum()
        target, (seen_mean, seen_spread) = self._compressed if shift_only else self._plain
        target_mean, target_spread = _moments(target, weights)
        stretch = np.ones(len(floor)) if shift_only else (target_spread + floor) / (seen_spread + floor)
        gaps = (each.scale * (weights @ known - seen) for each, known, seen in self._vectors)
        offsets = np.concatenate([np.empty(0), *gaps])
        return Alignment(self._encoding, stretch, np.nan_to_num(target_mean - seen_mean * stretch), shift_only, offsets)

    @cached_property
    def _plain(self) -> tuple[Array, tuple[Array, Array]]:
        """The labelled rows' numbers, and the moments of the field's."""
        return self._target, _moments(self._seen, np.ones(len(self._seen)))

    @cached_property
    def _compressed(self) -> tuple[Array, tuple[Array, Array]]:
        target, seen = map(self._encoding.compress, (self._target, self._seen))
        return target, _moments(seen, np.ones(len(seen)))


def propose(shift: Shift) -> list[Proposal]:
    """A new offset or gain. Unless on vectors, also a new offset and spread: of all columns or some, and in the shares
    that fit best or in the usual ones. For another source, also the offset that is left in the suggested shares.
    """
    frozen, columns, known = shift.frozen, shift.columns, shift.frozen.training.priors is not None
    can_drift = len(frozen.encoding.numbers) or frozen.encoding.vectors
    if shift.among_labelled or not (shift.enough and shift.moved and can_drift):
        return []
    usual, weights = shift.expected_shares, Correction.none(frozen).class_weights
    found, start = (usual, usual) if known else (shift.view.mismatch.shares, (shift.view.mismatch.shares + usual) / 2)
    matcher = Matcher(frozen.encoding, shift.test.labelled, shift.field)
    fitted, restored = partial(_fitted, shift, matcher), partial(_restored, shift, matcher)
    works = [partial(fitted, "shifted", start, 1 if known else 2, shift_only=True)]
    if not shift.on_vectors:
        some = matcher.at(columns.shares).in_part(columns.drifted)
        in_part = Correction(some, weights if known else columns.shares / np.maximum(frozen.shares, 1e-12))
        works += [
            partial(fitted, "drifted", found, 1 if known else 3),
            partial(restored, "drifted, same shares", usual),
            partial(_aligned, "some columns drifted", shift, in_part, columns.shares),
        ]
    if shift.suggested_shares is not None and len(frozen.encoding.numbers):
        works.append(partial(restored, "shifted as sources are", shift.suggested_shares, shift_only=True))
    return side_by_side(frozen.training, works, may_fit=False)


def _restored(shift: Shift, matcher: Matcher, name: str, shares: Array, shift_only: bool = False) -> Proposal:
    """Fitted in these shares, with class weights under which its probabilities add up to them."""
    proposal = _fitted(shift, matcher, name, shares, 1, shift_only)
    weights = tilt(proposal.view.proba, shares) * (shares > 0)
    return replace(proposal, correction=replace(proposal.correction, class_weights=weights))


def _aligned(name: str, shift: Shift, correction: Correction, shares: Array, left: Mismatch | None = None) -> Proposal:
    """The proposal of an alignment that assumed these `shares`, and leaves this mismatch."""
    view, usual = View.of(shift.test, correction.aligned(shift.field), left), shift.test.labelled.shares
    features = {
        "assumed shares": log_ratio(shares, usual),
        "assumed share change": np.abs(shares - usual).sum() / 2,
        "realigned by": np.log(np.mean((view.points - shift.view.points) ** 2) + 0.003),
    }
    return Proposal(name, correction, view, features)


def describe(candidates: Candidates, weighing: Weighing) -> Step:
    what = candidates.shift.frozen.training.columns.item_noun or "columns"
    name, realigned, weights = f"undo a drift of the {what}", candidates.realigned, weighing.weights
    if not candidates.shift.moved:
        return Step(name, False, "No drift shows: the labelled classes, in some mix, look just like the field.")
    if candidates.shift.among_labelled:
        return Step(name, False, "The field's rows lie among the labelled rows, so the rule was learned for them.")
    if not realigned.any():
        return Step(name, False, "The field differs from the labelled rows, but no column holds numbers.")
    best = candidates.proposals[candidates.proposal[(weights * realigned + realigned).argmax()]]
    before, after = (np.exp(view.distance.excess) for view in (candidates.shift.view, best.view))
    reason = (
        f"The field's rows lie {before:.1f} times as far from labelled rows as those do from each other, and "
        f"{after:.1f} times once the {what} are shifted back. {extent(weights @ realigned)}"
    )
    return Step(name, bool(weights @ realigned > KEPT), reason)


def _fitted(
    shift: Shift, matcher: Matcher, name: str, shares: Array, rounds: int, shift_only: bool = False
) -> Proposal:
    """Fit the alignment and the shares in turn, and keep the round that leaves the least unexplained."""
    tried = []
    for _ in range(rounds):
        alignment = matcher.at(shares, shift_only=shift_only)
        tried.append((left := shift.test.mismatch(alignment(shift.field[:COMPARED_ROWS])), alignment, shares))
        shares = left.shares
    left, alignment, shares = min(tried, key=lambda each: each[0].closest)
    return _aligned(name, shift, Correction(alignment, Correction.none(shift.frozen).class_weights), shares, left)


def _within_reach(encoding: Encoding, values: Array) -> Array:
    """The number columns, with wild cells such as 999999 for "unknown" drawn in so that they cannot move a mean."""
    numbers = values[:, encoding.numbers]
    ordered = np.sort(numbers, axis=0)
    last = np.maximum((~np.isnan(numbers)).sum(axis=0) - 1, 0)
    low, high = (ordered[np.round(share * last).astype(np.intp), np.arange(len(last))] for share in (0.05, 0.95))
    reach = 3 * np.maximum(high - low, encoding.unit)
    return np.clip(numbers, low - reach, high + reach)


def _moments(numbers: Array, weights: Array) -> tuple[Array, Array]:
    """Each column's mean and mean absolute deviation, over the cells that are filled. An empty column has no mean."""
    filled = ~np.isnan(numbers)
    totals = weights @ filled
    mean = weights @ np.where(filled, numbers, 0) / np.maximum(totals, 1e-300)
    spread = weights @ np.where(filled, np.abs(numbers - mean), 0) / np.maximum(totals, 1e-300)
    return np.where(totals > 0, mean, np.nan), spread
