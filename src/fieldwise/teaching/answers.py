"""The labels that the user has given to field rows."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import as_number, category_key
from fieldwise.core.inputs.labels import class_codes, read_classes
from fieldwise.core.inputs.partitions import in_memory
from fieldwise.core.keys import occurrences, row_keys
from fieldwise.errors import InputError

ANSWER_WEIGHT = 3.0  # in labelled rows
_MOSTLY_DISTINCT = 0.9
_LEAST_OF_A_CLASS = 10  # fewer rows of the whole field may well share their class


@dataclass(frozen=True)
class Answers:
    values: Array
    labels: Array
    ids: Array
    """A hash of each row's id, or zero if its values alone tell which row it is or it came with no id."""

    @classmethod
    def none(cls, n_columns: int, classes: Array) -> "Answers":
        return cls(np.empty((0, n_columns)), classes[:0], np.empty(0, np.uint32))

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.labels)

    def adding(self, given: "Answers", field: Array, *, named: bool) -> "Answers":
        """Keep the earlier answers, except each that is given again for the same row.

        Rows with the same values are the same row if their ids agree. Ids that the user `named` always count, and a
        frame's index only where the values could be a twin's. Twins without ids are different rows.
        """
        twins = given.may_have_twins(given.keys, field) | self.may_have_twins(given.keys, field)
        given = replace(given, ids=given.ids * (twins | named))
        by_id = np.isin(self.keys + self.ids, (given.keys + given.ids)[given.ids > 0])
        lone = given.take(~twins)
        by_values = np.isin(self.keys, lone.keys[lone.ids == 0]) | np.isin(self.keys, lone.keys) & (self.ids == 0)
        return Answers.joined([self.take(~by_id & ~by_values), given])

    def take(self, rows: Array | slice) -> "Answers":
        return Answers(self.values[rows], self.labels[rows], self.ids[rows])

    def in_order(self) -> "Answers":
        """Shuffled in a way that keeps no trace of the order in which they came."""
        return self.take(np.lexsort((self.labels, self.keys)))

    def may_have_twins(self, keys: Array, field: Array) -> Array:
        """Whether other rows have these keys: among the answers, in this sample of the field, or likely beyond it."""
        sampled = row_keys(field)
        seen, repeats = occurrences(keys, sampled), len(np.unique(sampled)) < _MOSTLY_DISTINCT * len(sampled)
        return (occurrences(keys, self.keys) > 1) | (seen > 1) | ((seen == 0) & repeats)

    @property
    def are_one_sided(self) -> bool:
        """Whether they all name one class, and are enough for that to be telling."""
        return len(self) >= _LEAST_OF_A_CLASS and bool((self.labels == self.labels[0]).all())

    @cached_property
    def keys(self) -> Array:
        return row_keys(self.values)


def hash_ids(ids: Any, n_rows: int) -> Array:
    """A number for each row's id that is never zero, or zeros if there are no ids."""
    if ids is None:
        return np.zeros(n_rows, np.uint32)
    if len(cells := list(in_memory(ids))) != n_rows:
        raise InputError(f"There are {n_rows} rows but {len(cells)} ids. Give one id a row.")
    return np.array([zlib.crc32(str(cell).encode()) or 1 for cell in cells], np.uint32)


def as_classes(labels: Array, classes: Array) -> Array:
    """The labels with the classes' own type and spelling. A new class is spelled as it was the first time."""
    new = labels[class_codes(labels, classes) < 0].tolist()
    spellings = {category_key(label): label for label in reversed(new)}.values()
    if spellings:
        classes = np.r_[classes, np.array([_new_class(label, classes.dtype.kind) for label in spellings])]
        read_classes(classes)
    return classes[class_codes(labels, classes)]


def _new_class(label: object, kind: str) -> object:
    if kind == "U":
        return str(label).strip()
    if kind == "S" and isinstance(label, bytes):
        return label
    number = as_number(label)
    if kind not in "iuf" or number is None or not number.is_integer():
        what = "whole numbers" if kind in "iuf" else "True and False" if kind == "b" else "of another type"
        raise InputError(f"The classes are {what}, so {label!r} cannot be a new one. Check its spelling.")
    return number if kind == "f" else int(number)
