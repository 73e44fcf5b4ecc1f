"""Leave-one-domain-out validation: each source in turn plays the field, and shows how accurate each candidate is."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from fieldwise.adaptation.adapt import embedding_for, propose
from fieldwise.adaptation.comparison import ENOUGH_ROWS, ShiftTest
from fieldwise.adaptation.shift import Shift
from fieldwise.core.arrays import Array
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.side_by_side import side_by_side
from fieldwise.sources.styles import Styles

_MOST_SOURCES, _MOST_FIELD_ROWS = 10, 300
_MOST_LABELLED_ROWS = 2900  # few enough for the frozen model to keep the experts of its folds


def leave_one_source_out(frozen: Frozen, given: Labelled, sources: Array, styles: Styles) -> dict[str, Array]:
    """Each candidate's accuracy on each source. `given` are the frozen model's rows before any change of scale."""
    if frozen.by_fold is None:
        fewer = replace(frozen.training, rows=frozen.training.rows.take(slice(_MOST_LABELLED_ROWS)))
        frozen = Frozen.fit(fewer, frozen.usable)
    folds, found = [], defaultdict(list)
    for position, source in enumerate(sources[:_MOST_SOURCES]):
        own = given.take(given.groups == source)
        if (others := _without(frozen, own)) is None:
            continue
        rows = np.flatnonzero(others.shares[own.codes] > 0)[:_MOST_FIELD_ROWS]
        if len(rows) >= ENOUGH_ROWS:
            folds.append(partial(_accuracies, others, own.take(rows), styles.without(position)))
    for by_name in side_by_side(frozen.training, folds, may_fit=False):
        for name, accuracy in by_name.items():
            found[name].append(accuracy)
    return {name: np.array(accuracies) for name, accuracies in found.items()}


def _without(frozen: Frozen, source: Labelled) -> Frozen | None:
    """The model as it was fitted without the source's fold, with its pool's weights and the others' held-out scores."""
    rows, fold = frozen.training.rows, source.folds[0]
    kept = rows.folds != fold
    if np.ptp(source.folds) or fold not in (frozen.by_fold or {}) or len(np.unique(rows.codes[kept])) < 2:
        return None
    (effects, experts), checked = (frozen.by_fold or {})[fold], kept[frozen.held_rows]
    training = replace(frozen.training, rows=rows.take(kept))
    held_rows = (np.cumsum(kept) - 1)[frozen.held_rows[checked]]
    parts = {"effects": effects, "experts": experts, "held_rows": held_rows, "held_out": frozen.held_out[checked]}
    return replace(frozen, training=training, by_fold=None, **parts)


def _accuracies(frozen: Frozen, source: Labelled, styles: Styles) -> dict[str, float]:
    """If the field's shares are given, so are this source's."""
    field, known = source.values, frozen.training.priors is not None
    if known:
        frozen = replace(frozen, training=replace(frozen.training, priors=source.shares))
    shift = Shift.find(ShiftTest(frozen), field, source.shares if known else styles.suggested_shares(field))
    candidates = propose(shift, embedding_for(frozen, field, frozen.usable))
    right = candidates.proba.argmax(axis=2) == source.codes
    return dict(zip(candidates.names, np.average(right, axis=1, weights=source.weights).tolist(), strict=True))
