"""The decision rule for one field: a function of each row on its own."""

from dataclasses import dataclass

import numpy as np

from fieldwise.archive import stored
from fieldwise.core.arrays import Array, normalise
from fieldwise.field.alignment import Alignment
from fieldwise.field.frozen import Frozen


@stored("reading")
@dataclass(frozen=True)
class Reading:
    """One way to read the field with the frozen model, and the weight that the evidence gives it."""

    alignment: Alignment
    shares: Array
    weight: float


@stored("rule")
@dataclass(frozen=True)
class Rule:
    frozen: Frozen
    readings: tuple[Reading, ...]

    def proba(self, values: Array) -> Array:
        return np.sum(
            [
                reading.weight
                * normalise(self.frozen.proba(reading.alignment(values)) * reading.shares / self.frozen.shares)
                for reading in self.readings
            ],
            axis=0,
        )

    def points(self, values: Array) -> Array:
        """The rows as the most credible reading sees them."""
        return self.frozen.encoding.points(max(self.readings, key=lambda reading: reading.weight).alignment(values))
