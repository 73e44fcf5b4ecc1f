"""Which decisions to hand to a person, and why."""

from dataclasses import dataclass

import numpy as np

from fieldwise.archive import stored
from fieldwise.core.arrays import Array
from fieldwise.field.experts import ANCHORS
from fieldwise.field.geometry import squared_distances

REASONS = np.array(
    ["", "too uncertain for the error limit", "an error would cost more than a review", "unlike any labelled row"],
    dtype=object,
)
_MARGIN = 1.25


@stored("familiarity")
@dataclass(frozen=True)
class Familiarity:
    """How far a row may lie from the nearest labelled row."""

    anchors: Array
    reach: float

    @classmethod
    def learn(cls, points: Array) -> "Familiarity":
        """The reach is a margin beyond where all but the loneliest labelled rows find a neighbour."""
        anchors = points[:ANCHORS]
        apart = squared_distances(anchors, anchors)
        apart[apart < 1e-9] = np.inf
        nearest = np.sqrt(apart.min(axis=1))
        nearest = nearest[np.isfinite(nearest)]
        reach = np.quantile(nearest, 0.99) * (_MARGIN + 1 / np.sqrt(len(nearest))) if len(nearest) else 1.0
        return cls(anchors, float(reach))

    def strangeness(self, points: Array) -> Array:
        """Distance to the nearest labelled row, in reaches: over one is unfamiliar."""
        return np.sqrt(squared_distances(points, self.anchors).min(axis=1)) / self.reach


def least_confidence(confidence: Array, max_error: float | None) -> float:
    """Chow's rule: the lowest threshold at which the rows that pass are forecast to err at most `max_error`."""
    if max_error is None:
        return 0.0
    ordered = np.sort(confidence)[::-1]
    errors = np.cumsum(1 - ordered) / np.arange(1, len(ordered) + 1)
    last_of_its_value = np.r_[ordered[1:] < ordered[:-1], True]
    allowed = ordered[last_of_its_value & (errors <= max_error)]
    return float(min(allowed.min(initial=1.0), 1 - max_error))


def reasons(confidence: Array, risk: Array, strangeness: Array, threshold: float, reject_cost: float | None) -> Array:
    """Each row's reason to be rejected, or an empty text. `risk` is the expected cost of its decision."""
    costly = risk > (np.inf if reject_cost is None else reject_cost)
    return REASONS[np.select([strangeness > 1, costly, confidence < threshold], [3, 2, 1])]
