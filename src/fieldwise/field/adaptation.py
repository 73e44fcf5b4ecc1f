"""Diagnose what moved, then correct that."""

from dataclasses import dataclass

import numpy as np

from fieldwise.archive import stored
from fieldwise.core.arrays import Array
from fieldwise.field.alignment import Alignment, align
from fieldwise.field.diagnosis import SUMMARIES, Moved, Step
from fieldwise.field.forecast import Doubt
from fieldwise.field.frozen import Frozen
from fieldwise.field.rule import Reading, Rule
from fieldwise.field.shares import likeliest_shares
from fieldwise.field.shift import ClassMixture


@stored("adaptation")
@dataclass(frozen=True)
class Adaptation:
    rule: Rule
    doubt: Doubt
    explanations: dict[Moved, float]
    steps: tuple[Step, ...]


def unadapted(frozen: Frozen, priors: Array | None) -> Adaptation:
    reading = Reading(Alignment.none(frozen.checked.values.shape[1]), frozen.shares if priors is None else priors, 1.0)
    doubt = Doubt(2 / np.sqrt(len(frozen.checked)), 0.1, "It assumes that the rows are like the labelled ones.")
    return Adaptation(Rule(frozen, (reading,)), doubt, dict.fromkeys(SUMMARIES, 0.0) | {"nothing": 1.0}, ())


def adapt(frozen: Frozen, field: Array, priors: Array | None) -> Adaptation:
    """Learn a rule for the field from a random sample of its rows."""
    points, members = frozen.encoding.points(frozen.checked.values), frozen.checked.members
    mixture = ClassMixture(points, members)
    mismatch = mixture.compare(frozen.encoding.points(field))
    none = Alignment.none(field.shape[1])
    moved: Moved
    if mismatch.closest > 4 * mismatch.noise:
        moved = "classes"
        shares = frozen.shares if priors is None else priors
        alignment, _ = align(frozen.encoding, frozen.checked.values, members, mixture, field, mismatch.shares)
        readings = (Reading(none, shares, 0.5), Reading(alignment, shares, 0.5))
        step = Step("realign the columns", True, "No mixture of the labelled classes matches the field.")
        doubt = Doubt(0.6, 0.5, "It assumes that a shift and a stretch of each column explain what moved.")
    else:
        changed = mismatch.unchanged - mismatch.closest > 4 * mismatch.noise
        moved = "shares" if changed else "nothing"
        shares = likeliest_shares(frozen.proba(field), frozen.shares, 0.02 * len(field)) if changed else frozen.shares
        readings = (Reading(none, shares if priors is None else priors, 1.0),)
        step = Step("correct the class shares", changed, f"The shares {'differ' if changed else 'do not differ'}.")
        doubt = Doubt(3 / np.sqrt(len(points)), 0.2, "It assumes that each class looks as it did.")
    return Adaptation(Rule(frozen, readings), doubt, dict.fromkeys(SUMMARIES, 0.0) | {moved: 1.0}, (step,))
