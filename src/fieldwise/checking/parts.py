"""Check each part of a field by itself, such as each month or site, and join the results."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fieldwise.checking.check import Checked, Terms, check_scores
from fieldwise.checking.scores import Scores
from fieldwise.checking.shift import calibrator_for
from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import at_once
from fieldwise.forecasting.parts import joined


def check_parts(scores: Scores, terms: Terms, audit: Array | None, parts: Sequence[Array]) -> list[Checked]:
    """`parts` are the positions of their rows."""
    calibrator = calibrator_for(scores, terms.seed)

    def check(rows: Array) -> Checked:
        part = replace(scores, field=scores.field[rows], own=scores.own[rows])
        return check_scores(part, terms, None if audit is None else audit[rows], None, calibrator)

    return at_once(*(partial(check, rows) for rows in parts))


def as_one(checked: Sequence[Checked], parts: Sequence[Array]) -> Checked:
    """With the rows in their first order. What has moved in any part has moved."""
    positions = np.argsort(np.concatenate(parts), kind="stable")

    def rows(columns: list[Array]) -> Array:
        return np.concatenate(columns)[positions]

    return replace(
        max(checked, key=lambda each: ("nothing", "shares", "classes").index(each.moved)),
        as_given=joined([each.as_given for each in checked]),
        forecast=joined([each.forecast for each in checked]),
        decisions={name: rows([each.decisions[name] for each in checked]) for name in checked[0].decisions},
        own_decisions=rows([each.own_decisions for each in checked]),
        proba=rows([each.proba for each in checked]),
        changed=float(np.average([each.changed for each in checked], weights=list(map(len, parts)))),
        notes=tuple(dict.fromkeys(note for each in checked for note in each.notes)),
    )
