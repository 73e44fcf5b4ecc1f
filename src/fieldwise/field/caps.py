"""Set each cap's threshold for a model's field, on the best evidence that it has."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from fieldwise.adaptation.adapt import padded
from fieldwise.core.arrays import Array
from fieldwise.core.evidence import design_effect
from fieldwise.core.inputs.labels import class_codes
from fieldwise.errors import InputError
from fieldwise.field.model import Model
from fieldwise.forecasting.caps import Basis, Cap, Kind, bound, independent_rows
from fieldwise.forecasting.policy import Policy
from fieldwise.forecasting.threshold import check_fractions
from fieldwise.teaching.answers import Answers

_OPTIONS: dict[Kind, str] = {"miss": "max_miss", "false alarms": "max_false_alarms"}
_CONTRADICTED = 0.02
_FEW = 15  # so many held-out rows count half, since their folds' models differ from the final one
_MARGIN = 0.5  # of the cap is what a guess aims at


def read_caps(max_miss: Any, max_false_alarms: Any, classes: Array) -> tuple[Cap, ...]:
    """The caps that the options ask for, with no thresholds yet."""
    caps = []
    for (kind, option), rates in zip(_OPTIONS.items(), (max_miss, max_false_alarms), strict=True):
        if not isinstance(rates, Mapping | None):
            raise InputError(f"{option} must give each class its rate, as in {{'fraud': 0.1}}.")
        for name, rate in (rates or {}).items():
            check_fractions(**{f"cap for {name!r}": rate})
            if (code := class_codes(np.array([name]), classes)[0]) < 0:
                raise InputError(f"A cap names {name!r}, which is not one of the classes.")
            caps.append(Cap(classes.tolist()[code], kind, float(rate)))
    return tuple(caps)


def cap_options(caps: tuple[Cap, ...]) -> dict[str, Any]:
    """The reverse of `read_caps`."""
    return {
        option: {cap.name: cap.rate for cap in caps if cap.kind == kind} or None for kind, option in _OPTIONS.items()
    }


def with_class_audit(model: Model, given: Answers, caps: tuple[Cap, ...]) -> Model | None:
    """The model with these random rows held for its caps alone, if they are all of one class that a cap is about."""
    codes, names = np.unique(class_codes(given.labels, model.classes)), model.classes.tolist()
    if not given.are_one_sided or codes[0] < 0:
        return None
    if not any(np.array_equal(np.flatnonzero(cap.covers(len(names), names.index(cap.name))), codes) for cap in caps):
        return None
    earlier = [] if model.untaught is None else [model.untaught.take(~np.isin(model.untaught.keys, given.keys))]
    audit = model.audit.adding(given.keys, np.ones(len(given)))
    return replace(model, untaught=Answers.joined([*earlier, given]), audit=audit)


def with_caps(model: Model, wanted: tuple[Cap, ...], costs: Array) -> Model:
    evidence = _Evidence(model)
    return replace(model, caps=tuple(_priced(evidence.set(cap), model, costs) for cap in wanted))


class _Evidence:
    """Rows whose classes are known, with probabilities that owe nothing to their labels."""

    def __init__(self, model: Model) -> None:
        known = model.answers
        if model.untaught is not None:
            known = Answers.joined([known, model.untaught.take(~np.isin(model.untaught.keys, known.keys))])
        self._model, self._codes = model, class_codes(known.labels, model.classes)
        self._out_of_fold, self._audited = (
            model.out_of_fold_proba(known.values, self._codes),
            model.audit.weights_of(known.keys),
        )

    def set(self, cap: Cap) -> Cap:
        model = self._model
        code = model.classes.tolist().index(cap.name)
        covered = cap.covers(len(model.classes), code)
        beliefs, answered = model.typical_proba @ covered, covered[self._codes]
        field_rows = max(beliefs.sum(), cap.rows_needed) if model.adaptation else np.inf
        scores, weights = cap.error_odds(self._out_of_fold[answered], code), self._audited[answered]
        if (audited := round(independent_rows(weights))) >= cap.rows_needed:
            return replace(
                cap, threshold=bound(scores, weights, cap.rate, audited, field_rows), basis="audit", rows=audited
            )

        threshold, rows = self._from_labelled(cap, code, field_rows)
        contradicted = scipy.special.bdtrc((scores > threshold).sum() - 1, len(scores), cap.rate) < _CONTRADICTED
        if (basis := "moved" if contradicted else _basis(model)) == "labelled":
            return replace(cap, threshold=threshold, basis=basis, rows=rows)

        typical = cap.error_odds(model.typical_proba, code)
        guess = float(np.quantile(typical, 1 - _MARGIN * cap.rate, weights=beliefs + 1e-12, method="inverted_cdf"))
        if len(scores) >= cap.rows_needed:
            guess = max(guess, bound(scores, np.ones(len(scores)), cap.rate, len(scores), field_rows))
        return replace(cap, threshold=guess, basis=basis, rows=audited)

    def _from_labelled(self, cap: Cap, code: int, field_rows: float) -> tuple[float, int]:
        """The frozen model's threshold, carried to the score that favours the same share of the field's rows."""
        model, frozen = self._model, self._model.frozen
        rows, held_out = frozen.checked, model.widened(frozen.held_out)
        codes = class_codes(frozen.training.classes, model.classes)[rows.codes]
        own = np.flatnonzero(cap.covers(len(model.classes), code)[codes])
        in_field = model.typical_proba.mean(axis=0)[codes] / rows.shares[rows.codes]
        scores, weights = cap.error_odds(held_out[own], code), (rows.weights * (in_field + 1e-9))[own]
        independent = independent_rows(weights)
        if rows.groups is not None and len(own):
            independent /= design_effect((scores - scores.mean())[:, None], rows.groups[own])
        worth = max(independent**2 / (independent + _FEW), min(independent, 2))
        threshold = bound(scores, weights, cap.rate, worth, field_rows)
        if model.adaptation is None:
            before, after = held_out, model.typical_proba
        else:
            values = padded(model.adaptation.field, frozen)
            before, after = model.widened(frozen.proba(values)), model.proba(values)
        old, new = (np.sort(cap.error_odds(proba, code)) for proba in (before, after))
        return float(np.interp(threshold, old, new) + max(threshold - old[-1], 0)), round(independent)


def _basis(model: Model) -> Basis:
    """Whether the labelled rows can speak for the field, or else why not."""
    if model.is_guessed:
        return "guesses"
    if model.adaptation is not None and model.adaptation.moved in ("population", "classes"):
        return "moved"
    return "batches" if model.batches else "memorised" if model.frozen.memorised else "labelled"


def _priced(cap: Cap, model: Model, costs: Array) -> Cap:
    """With what this cap alone changes, by the model's own probabilities."""
    proba, code = model.typical_proba, model.classes.tolist().index(cap.name)
    free, capped = (Policy(model.classes, costs, caps=caps).choose(proba) for caps in ((), (cap,)))
    covered, rows = cap.covers(len(model.classes), code), np.arange(len(proba))
    return replace(
        cap,
        uncapped=float(np.average(~covered[free], weights=proba @ covered + 1e-12)),
        changed=float(np.mean(free != capped)),
        accuracy_lost=float(np.mean(proba[rows, free] - proba[rows, capped])),
    )
