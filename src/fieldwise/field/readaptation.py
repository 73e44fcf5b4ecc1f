"""`forecast` and `ask` may get rows from outside the model's field. A copy is then adapted to them, to judge by."""

from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.field.model import Model


class Readaptations:
    """Each model's last copy is kept, since one call often follows another on the same rows. None is pickled."""

    def __init__(self) -> None:
        self._last: dict[int, tuple[Model, Array, Model]] = {}

    def __call__(self, model: Model, sample: Array) -> Model:
        """The model itself, if this random sample could be from its field."""
        if model.is_adapted_to(sample):
            return model
        last = self._last.get(id(model))
        if last is None or not np.array_equal(last[1], sample, equal_nan=True):
            last = self._last[id(model)] = model, sample, model.adapted(sample)
        return last[2]

    def __reduce__(self) -> tuple[Any, ...]:
        return Readaptations, ()
