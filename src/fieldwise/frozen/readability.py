"""Which rows lack nearly all that tells the classes apart, so that a decision on them is a guess."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.geometry import class_means
from fieldwise.features.encoding import Encoding, expected_unknown
from fieldwise.features.kinds.category import UNKNOWN
from fieldwise.frozen.labelled import Labelled

_NEARLY_ALL = 0.9
_USUAL = 0.05  # if so many labelled rows lack a value, the model has learned what that means


@dataclass(frozen=True)
class Readability:
    encoding: Encoding
    rows: Labelled
    is_text: Array

    def unreadable(self, values: Array, usable: Array) -> Array:
        """The mask of those rows. A value is lost if it is missing or an unknown category, or is not `usable`."""
        missing = np.isnan(values)
        missing[:, self.is_text] |= values[:, self.is_text] == UNKNOWN
        if usable.all() and not missing.any():
            return np.zeros(len(values), bool)
        at_risk = self._always_known & usable
        return missing[:, at_risk] @ self._importance[at_risk] + self._importance[~usable].sum() >= _NEARLY_ALL

    @cached_property
    def _always_known(self) -> Array:
        return np.isnan(self.rows.values).mean(axis=0) + expected_unknown(self.rows.values, self.is_text) < _USUAL

    @cached_property
    def _importance(self) -> Array:
        """Each column's part of the variance between the classes, beyond what chance gives it."""
        encoding, rows = self.encoding, self.rows
        columns = np.r_[encoding.numbers, encoding.flag_columns, encoding.in_vectors]
        points = encoding.points(rows.values)[:, : len(columns)]
        means, variances = class_means(points, rows.members), points.var(axis=0)
        between = rows.shares @ (means - rows.shares @ means) ** 2 - variances * (rows.n_classes - 1) / len(rows)
        importance = np.bincount(columns, between.clip(0) + 0.002 * variances, len(self.is_text)).astype(float)
        importance[encoding.many_categories] = importance.max() or 1  # their points leave out most of what they tell
        return importance / (importance.sum() or 1)
