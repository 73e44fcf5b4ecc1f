"""What every correction is: align the columns, ask the frozen model, then weigh the classes."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from fieldwise.adaptation.comparison import View
from fieldwise.core.arrays import Array, normalise
from fieldwise.frozen.pool import Frozen

KEPT = 0.25
"""With more weight than this, a correction is reported as kept."""


class ColumnMap(Protocol):
    def __call__(self, values: Array) -> Array: ...


@dataclass(frozen=True)
class Correction:
    alignment: ColumnMap | None
    class_weights: Array

    @classmethod
    def none(cls, frozen: Frozen) -> "Correction":
        """The frozen model itself, under the field's shares if they are known."""
        priors, shares = frozen.training.priors, frozen.shares
        return cls(None, np.ones(len(shares)) if priors is None else priors / np.maximum(shares, 1e-12))

    @property
    def possible(self) -> Array:
        """False for a class whose known share is zero."""
        return self.class_weights > 0

    def aligned(self, values: Array) -> Array:
        return values if self.alignment is None else self.alignment(values)

    def weigh(self, frozen_proba: Array) -> Array:
        return normalise(frozen_proba * self.class_weights)


@dataclass(frozen=True)
class Proposal:
    """A correction that might suit the sampled field rows."""

    name: str
    correction: Correction
    view: View
    """The rows once they are aligned."""
    features: dict[str, Any] = field(default_factory=dict)
    """For the meta-model, beyond those that every proposal has."""
