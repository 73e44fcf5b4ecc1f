"""Classes that only answers have named. The frozen model cannot say them, so they claim the rows that lie nearest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.keys import row_keys
from fieldwise.core.neighbours import nearest
from fieldwise.tracking.memory import LEAST_DISTANCE

MOST_EXAMPLES = 50


@dataclass(frozen=True)
class NewClasses:
    """The latest answers of each such class. Answers of other classes never crowd them out."""

    values: Array
    placed: Array
    labels: Array

    def taught(self, given: "NewClasses", is_new: Array) -> "NewClasses":
        """With the `given` answers in place of any earlier ones to the same rows."""
        pairs = (self.values, given.values), (self.placed, given.placed), (self.labels, given.labels)
        kept = np.r_[~np.isin(row_keys(self.values), row_keys(given.values)), is_new]
        values, placed, labels = (np.concatenate(pair) for pair in pairs)
        for name in np.unique(labels[kept]):
            kept[np.flatnonzero(kept & (labels == name))[:-MOST_EXAMPLES]] = False
        return NewClasses(values[kept], placed[kept], labels[kept])

    def claims(self, placed: Array, to_labelled: Array) -> Array:
        """Each row's probability of each new class, by inverse distance weighting.

        `to_labelled` are the rows' squared distances to the nearest row that is known to be of a labelled class.
        """
        to_classes = [nearest(placed, self.placed[self.labels == name], 1)[1][:, 0] for name in self.classes]
        distances = np.column_stack([to_labelled, *to_classes]) + LEAST_DISTANCE
        return normalise((distances.min(axis=1, keepdims=True) / distances) ** 4)[:, 1:]

    @cached_property
    def classes(self) -> Array:
        return np.unique(self.labels)
