"""Undo a shift and a stretch of each number column."""

from dataclasses import dataclass

import numpy as np

from fieldwise.archive import stored
from fieldwise.core.arrays import Array
from fieldwise.field.encoding import Encoding
from fieldwise.field.shift import ClassMixture, Mismatch

_ROUNDS = 4


@stored("alignment")
@dataclass(frozen=True)
class Alignment:
    """Field values times `stretch` plus `shift` are on the labelled rows' scale."""

    stretch: Array
    shift: Array

    @classmethod
    def none(cls, n_columns: int) -> "Alignment":
        return cls(np.ones(n_columns), np.zeros(n_columns))

    def __call__(self, values: Array) -> Array:
        return values * self.stretch + self.shift


def align(
    encoding: Encoding, labelled: Array, members: Array, mixture: ClassMixture, field: Array, shares: Array
) -> tuple[Alignment, Mismatch]:
    """Fit an alignment together with the field's class shares, starting from `shares`.

    Matching the field to the labelled rows as they are mixed would mistake a change of shares for a shift.
    """
    columns = encoding.numbers
    numbers, seen = (encoding.filled(values)[:, : len(columns)] for values in (labelled, field))
    tried = []
    for _ in range(_ROUNDS):
        weights = members @ (shares / np.maximum(members.sum(axis=0), 1e-12))
        mean = weights @ numbers
        ratio = (np.sqrt(weights @ (numbers - mean) ** 2) + 0.1 * encoding.unit) / (
            seen.std(axis=0) + 0.1 * encoding.unit
        )
        alignment = Alignment.none(field.shape[1])
        alignment.stretch[columns] = ratio
        alignment.shift[columns] = mean - seen.mean(axis=0) * ratio
        tried.append((alignment, mixture.compare(encoding.points(alignment(field)))))
        shares = tried[-1][1].shares
    return min(tried, key=lambda pair: pair[1].closest)
