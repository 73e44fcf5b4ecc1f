"""Say in plain words what was tried on a field, and why it was kept or refused."""

import numpy as np

from fieldwise.field.adaptation import Adaptation
from fieldwise.field.diagnosis import Step
from fieldwise.field.survey import ENOUGH_ROWS

_KEPT = 0.25


def steps_taken(adaptation: Adaptation, dropped: tuple[str, ...], shares_known: bool) -> tuple[Step, ...]:
    steps = []
    if dropped:
        names = ", ".join(dropped[:5]) + (f" and {len(dropped) - 5} more" if len(dropped) > 5 else "")
        reason = f"The field hardly has {names}, and filling in would pass a guess off as a measurement."
        steps.append(Step("refit without the lost columns", True, reason))
    if shares_known:
        steps.append(Step("use the given class shares", True, "They were given, so none were estimated."))
    if len(adaptation.field) < ENOUGH_ROWS:
        reason = f"That takes {ENOUGH_ROWS} field rows or more, and there are {len(adaptation.field)}."
        return (*steps, Step("learn from the field's rows", False, reason))
    if not shares_known:
        steps.append(_shares(adaptation))
    return (*steps, _columns(adaptation), _clusters(adaptation))


def _shares(adaptation: Adaptation) -> Step:
    candidates = adaptation.candidates
    changed = candidates.facts.shares_changed
    weight = adaptation.weights @ candidates.read_as("new shares")
    if candidates.facts.moved:
        reason = f"New shares alone do not explain the field. That account has {weight:.0%} of the weight."
    else:
        reason = f"The chance that they differ from those of the labelled rows is {changed:.0%}."
    return Step("correct the class shares", bool(weight * changed > _KEPT), reason)


def _columns(adaptation: Adaptation) -> Step:
    candidates, name = adaptation.candidates, "undo a drift of the columns"
    if not candidates.facts.moved:
        return Step(name, False, "A mixture of the labelled classes matches the field as closely as chance allows.")
    aligned = candidates.realigned
    if not aligned.any():
        return Step(name, False, "No mixture of the labelled classes matches the field, but no column holds numbers.")
    best = np.flatnonzero(aligned)[adaptation.odds[aligned].argmax()]
    before, after = np.exp(candidates.signs.excess[[0, best]])
    weight = adaptation.weights @ aligned
    reason = (
        f"No mixture of the labelled classes matches the field. Its rows lie {before:.1f} times as far from labelled "
        f"rows as those do from each other, and {after:.1f} times once realigned. Realigning has {weight:.0%} of the "
        "weight, and keeping the rule as it was has the rest."
    )
    return Step(name, bool(weight > _KEPT), reason)


def _clusters(adaptation: Adaptation) -> Step:
    candidates = adaptation.candidates
    weight = adaptation.weights @ ~candidates.refined_by("plain")
    agree = 1 - candidates.signs.cut[0]
    reason = (
        f"The model gave the same class to {agree:.0%} of close pairs of field rows. "
        f"Letting neighbours correct each other has {weight:.0%} of the weight."
    )
    return Step("follow the field's clusters", bool(weight > _KEPT), reason)
