"""Correct for other class shares, or leave the frozen model as it is."""

import numpy as np

from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.correction import Correction, Proposal
from fieldwise.adaptation.diagnosis import SHARES_STEP, Step
from fieldwise.adaptation.shift import Shift
from fieldwise.core.shares import tilt
from fieldwise.meta.model import Weighing

_PLAIN_GAP, _PLAIN_PART, _LEAST_GAP = 0.03, 0.25, 0.01  # a share has changed by the first, or by a part of itself


def propose(shift: Shift) -> list[Proposal]:
    unchanged = Proposal("as it is", Correction.none(shift.frozen), shift.view)
    if shift.shares is None:
        return [unchanged]
    return [
        unchanged,
        Proposal("new shares", Correction(None, tilt(shift.view.proba, shift.shares.shares)), shift.view),
    ]


def describe(candidates: Candidates, weighing: Weighing) -> Step:
    """It is told by its effect on the shares, which may come from a proposal or from the calibration."""
    shift = candidates.shift
    if shift.frozen.training.priors is not None:
        return Step("use the given class shares", True, "So none were estimated.")
    uncorrected = np.array([each.view.proba.mean(axis=0) for each in candidates.proposals])[candidates.proposal]
    before, after = weighing.weights @ uncorrected, weighing(candidates.proba).mean(axis=0)
    gaps = np.abs(after - before)
    plain = (gaps >= _PLAIN_GAP) | (gaps >= np.maximum(_PLAIN_PART * np.maximum(before, after), _LEAST_GAP))
    reasons = []
    if shift.moved:
        reasons.append("New shares alone do not explain the field, though they may have changed as well.")
    elif shift.shares:
        changed = shift.shares.changed
        chance = "under 1%" if changed < 0.01 else "over 99%" if changed > 0.99 else f"about {changed:.0%}"
        reasons.append(f"The chance that they differ from those of the labelled rows is {chance}.")
    if plain.any():
        most = (gaps * plain).argmax()
        reasons.append(f"One class's share of the probabilities went from {before[most]:.0%} to {after[most]:.0%}.")
    return Step(SHARES_STEP, bool(plain.any()), " ".join(reasons))
