"""Recognise field rows that are copies of labelled rows. A model knows those by heart, so they cannot score it."""

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import map_rows_in_blocks
from fieldwise.core.keys import canonical, occurrences, row_keys
from fieldwise.features.columns import Columns
from fieldwise.field.predictor import Decider, Predictor

_BY_CHANCE = 1e-3  # of a field's rows at most may be taken for copies because they happen to equal a labelled row


class Repeats:
    """The labelled rows that no other row is likely to equal."""

    def __init__(self, columns: Columns, labelled: Array) -> None:
        self._columns, self._keys = columns, row_keys(labelled[_distinctive(canonical(labelled))])

    @classmethod
    def of(cls, model: Decider) -> "Repeats":
        """The rows that a model was fitted to, and any that it was taught."""
        if not isinstance(model, Predictor):
            rows, taught = model._stream.whole.training.rows, model._stream.taught
        else:
            rows, earlier = model._model.training.rows, [batch.answers for batch in model._model.batches]
            taught = np.vstack([answers.values for answers in (model._model.answers, *earlier)])
        merged = rows.values[rows.weights > rows.weights.min()]  # equal rows are held once, with more weight
        return cls(model.columns_, np.vstack([rows.values, merged, taught]))

    def among(self, features: pa.Table) -> Array:
        return occurrences(map_rows_in_blocks(row_keys, self._columns.read(features)), self._keys) > 0


def _distinctive(values: Array) -> Array:
    """A new row's chance of equalling each row is taken as the product of its cells' frequencies.

    A value that is seen once gets Good and Turing's estimate. Columns may depend on each other, so where whole rows
    repeat and no column has mostly values of its own, the product is not trusted.
    """
    n, log_chances, most_values = len(values), np.zeros(len(values)), 0
    for column in values.T:
        _, which, counts = np.unique(column, return_inverse=True, return_counts=True)
        once = min(1, (2 * (counts == 2).sum() + 1) / max((counts == 1).sum(), 1))
        log_chances += np.log(np.where(counts == 1, once, counts) / n)[which]
        most_values = max(most_values, len(counts))
    different = len(np.unique(row_keys(values)))
    return (log_chances < np.log(_BY_CHANCE / n)) & (different == n or 2 * most_values > different)
