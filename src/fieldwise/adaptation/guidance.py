"""What the labelled sources say about a field that is another source."""

from dataclasses import dataclass

import numpy as np

from fieldwise.adaptation.candidates import Candidates
from fieldwise.adaptation.correction import Correction, Proposal
from fieldwise.adaptation.corrections.drift import Alignment
from fieldwise.adaptation.shift import Shift
from fieldwise.core.arrays import Array
from fieldwise.core.shares import tilt

_RULED_OUT = -1000.0


@dataclass(frozen=True)
class Guidance:
    shares: Array
    """The field's class shares, if it has moved in the directions in which the sources differ."""
    odds: dict[str, float]
    """What the sources add to each candidate's log odds, by its name. They rule out the others."""

    def added_odds(self, candidates: Candidates) -> Array:
        return np.array([self.odds.get(name, _RULED_OUT) for name in names(candidates)])


def names(candidates: Candidates) -> list[str]:
    pairs = zip(candidates.proposal, candidates.refinement, strict=True)
    return [f"{candidates.proposals[proposal].name}, refinement {refinement}" for proposal, refinement in pairs]


def propose_like_sources(shift: Shift) -> list[Proposal]:
    """The offset that is left once the classes are mixed as the sources suggest."""
    frozen, shares = shift.frozen, shift.suggested_shares
    if shares is None or not len(frozen.encoding.numbers):
        return []
    alignment = Alignment.matching(frozen.encoding, shift.test.labelled, shift.field, shares, shift_only=True)
    proba = frozen.proba(alignment(shift.field))
    return [Proposal("shifted as sources are", Correction(alignment, tilt(proba, shares) * (shares > 0)), proba)]
