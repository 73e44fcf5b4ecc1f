"""The labels that the user has given to field rows."""

from dataclasses import dataclass

import numpy as np

from fieldwise.archive import stored
from fieldwise.core.arrays import Array
from fieldwise.core.cells import category_key
from fieldwise.core.labels import class_codes, read_classes
from fieldwise.errors import InputError


@stored("answers")
@dataclass(frozen=True)
class Answers:
    values: Array
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def adding(self, values: Array, labels: Array, classes: Array) -> "Answers":
        """Keep the earlier answers, except that a row which is answered again takes its new answer."""
        codes = class_codes(labels, classes)
        spellings: dict[str, object] = {}
        names = [
            classes[code].item() if code >= 0 else spellings.setdefault(category_key(label), label)
            for code, label in zip(codes, labels.tolist(), strict=True)
        ]
        if spellings:
            if (classes.dtype.kind == "U") != (labels.dtype.kind == "U") and classes.dtype.kind != "U":
                raise InputError(f"The classes are numbers, so {next(iter(spellings.values()))!r} cannot be a new one.")
            read_classes(np.r_[classes, np.array(names)])
        kept = ~Answers(values, labels).holds(self.values)
        return Answers(np.vstack([self.values[kept], values]), np.r_[self.labels[kept], np.array(names)])

    def take(self, rows: Array) -> "Answers":
        return Answers(self.values[rows], self.labels[rows])

    def holds(self, values: Array) -> Array:
        """Which of these rows have been answered."""
        if not len(self):
            return np.zeros(len(values), bool)
        answered = set(row_keys(self.values))
        return np.array([key in answered for key in row_keys(values)], dtype=bool)


def row_keys(values: Array) -> list[bytes]:
    """A key for each row that equal rows share, whatever the sign of a zero or the bits of a NaN."""
    return [row.tobytes() for row in np.where(np.isnan(values), np.inf, values + 0.0)]
