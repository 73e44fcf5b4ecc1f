"""Correct for other class shares, or leave the frozen model as it is."""

from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.correction import KEPT, Correction, Proposal
from fieldwise.adaptation.diagnosis import SHARES_STEP, Step
from fieldwise.adaptation.shift import Shift
from fieldwise.core.arrays import Array
from fieldwise.core.shares import tilt

_SURE = 0.9


def propose(shift: Shift) -> list[Proposal]:
    unchanged = Proposal("as it is", Correction.none(shift.frozen), shift.proba)
    if shift.shares is None:
        return [unchanged]
    new = Proposal("new shares", Correction(None, tilt(shift.proba, shift.shares)), shift.proba, {"new shares": 1})
    # Once new shares are sure, averaging in the old ones would only bias them.
    return [new] if not shift.moved and shift.shares_changed > _SURE else [unchanged, new]


def describe(candidates: Candidates, weights: Array) -> Step:
    changed, weight = candidates.facts.shares_changed, weights @ candidates.own_evidence("new shares")
    if candidates.facts.shares_known:
        return Step("use the given class shares", True, "So none were estimated.")
    if candidates.facts.moved:
        reason = "New shares alone do not explain the field, though they may have changed as well."
    else:
        chance = "under 1%" if changed < 0.01 else "over 99%" if changed > 0.99 else f"about {changed:.0%}"
        reason = f"The chance that they differ from those of the labelled rows is {chance}."
    return Step(SHARES_STEP, bool(weight * changed > KEPT), reason)
