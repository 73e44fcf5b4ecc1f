"""Recognise field rows that are copies of labelled rows. A model knows those by heart, so they cannot score it."""

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import map_rows_in_blocks
from fieldwise.core.keys import occurrences, row_keys
from fieldwise.features.columns import Columns
from fieldwise.field.predictor import Decider, Predictor
from fieldwise.frozen.copies import are_distinctive


class Repeats:
    """The labelled rows that no other row is likely to equal."""

    def __init__(self, columns: Columns, labelled: Array) -> None:
        self._columns, self._keys = columns, row_keys(labelled[are_distinctive(labelled)])

    @classmethod
    def of(cls, model: Decider) -> "Repeats":
        """The rows that a model was fitted to, and any that it was taught."""
        if not isinstance(model, Predictor):
            rows, taught = model._stream.whole.training.rows, model._stream.taught
        else:
            rows, earlier = model._model.training.rows, [batch.answers for batch in model._model.batches]
            taught = np.vstack([answers.values for answers in (model._model.answers, *earlier)])
        merged = rows.values[
            rows.weights > rows.weights.min(initial=np.inf)
        ]  # equal rows are held once, with more weight
        return cls(model.columns_, np.vstack([rows.values, merged, taught]))

    def among(self, features: pa.Table) -> Array:
        return occurrences(map_rows_in_blocks(row_keys, self._columns.read(features)), self._keys) > 0
