"""Probabilities for every labelled row, from experts that have not seen it."""

from dataclasses import replace

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import map_rows_in_blocks
from fieldwise.frozen.pool import Frozen, train


def held_out_everywhere(frozen: Frozen) -> Array:
    """Of many rows, only some were held out, and the others are scored by experts on those."""
    if frozen.memorised:
        frozen = Frozen.fit(replace(frozen.training, estimator=None))
    rows = frozen.training.rows
    proba, rest = np.empty((len(rows), rows.n_classes)), np.setdiff1d(np.arange(len(rows)), frozen.held_rows)
    proba[frozen.held_rows] = frozen.held_out
    if len(rest):
        inputs = frozen.inputs.refitted(frozen.checked)
        experts = train(frozen.training, frozen.checked, inputs, np.flatnonzero(frozen.weights == 0).tolist())
        weights = frozen.weights[: len(experts)]
        weights = weights * frozen.weights.sum() / weights.sum()
        judge = replace(frozen, effects=inputs.effects, experts=experts, weights=weights)
        proba[rest] = map_rows_in_blocks(judge.proba, rows.values[rest])
    return proba
