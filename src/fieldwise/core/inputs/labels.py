"""Read a label column in which some rows have no label."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import as_cells, as_number, category_key, distinct_cells, is_missing
from fieldwise.core.inputs.odd_labels import COLLECTIONS, are_measurements, first_joined, unlisted
from fieldwise.core.inputs.partitions import in_memory
from fieldwise.errors import InputError
from fieldwise.limits import MAX_CLASSES

_MISSING_AS_TEXT = ("nan", "<NA>")  # what NumPy and pandas make of a missing value when they turn labels into text


def read_labels(y: Any, unlabelled: Any = "auto", n_rows: int | None = None) -> tuple[Array, Array]:
    """Return the labels that are there, and the mask of the rows that have one.

    None, NaN, pandas' NA, blank text and an empty list always mean "no label", and so does the value `unlabelled`.
    A list of one is that label. While `unlabelled` is "auto", labels that may be no classes get a question.

    >>> read_labels(["cat", None, "dog", ""])
    (array(['cat', 'dog'], dtype='<U3'), array([ True, False,  True, False]))
    """
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    cells = as_cells(y)
    if cells.ndim == 2 and cells.shape[1] != 1:
        cells = np.fromiter(cells.tolist(), object, len(cells))
    elif cells.ndim != 1:
        from sklearn.utils.validation import column_or_1d

        cells = column_or_1d(cells, warn=True)
    if n_rows is not None and len(cells) != n_rows:
        raise InputError(f"There are {n_rows} rows but {len(cells)} labels. Give one label a row, or None.")
    distinct, positions = distinct_cells(cells)
    distinct = list(map(unlisted, distinct))
    auto = isinstance(unlabelled, str) and unlabelled == "auto"
    nothing = None if auto or is_missing(unlabelled) else category_key(unlabelled)
    named = np.array(
        [not is_missing(cell) and (nothing is None or category_key(cell) != nothing) for cell in distinct], bool
    )
    names = _of_one_type([cell for cell, is_named in zip(distinct, named, strict=True) if is_named])
    known = named[positions]
    labels = names[(np.cumsum(named) - 1)[positions[known]]] if cells.dtype == object else cells[known]
    if auto and len(names) <= MAX_CLASSES + 1:
        _refuse_ambiguous(names)
        _refuse_joined(names, ())
        _refuse_measurements(labels)
    return labels, known


def read_classes(labels: Array) -> Array:
    """The sorted classes of these labels, if a classifier can be learned from them."""
    if not len(labels):
        raise InputError("No row has a label. Label a few rows of each class.")
    if labels.dtype.kind == "c" or (
        labels.dtype.kind == "f" and (~np.isfinite(labels) | (labels != np.floor(labels))).any()
    ):
        raise InputError("Unknown label type: continuous. The labels look like measurements; bin them into classes.")
    classes = np.unique(labels)
    if len(classes) == 1:
        raise InputError(f"The labelled rows hold one class only, {classes[0].item()!r}. Label rows of another class.")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The labels have {len(classes):,} different values; the limit is {MAX_CLASSES:,} classes.")
    return classes


def class_codes(labels: Array, classes: Array) -> Array:
    """Each label's position in `classes`, or -1. Another spelling of a class counts as that class."""
    names = classes.tolist()
    exact = {name: code for code, name in enumerate(names)}
    loose = {category_key(name): code for code, name in enumerate(names)}
    distinct, inverse = np.unique(labels, return_inverse=True)
    codes = [exact.get(label, loose.get(category_key(label), -1)) for label in distinct.tolist()]
    return np.array(codes, dtype=np.intp)[inverse]


def group_codes(groups: Any, n_rows: int, rows: Array) -> Array | None:
    """A number for the group of each of these `rows`. A row with no group is a group of its own."""
    if groups is None:
        return None
    cells = as_cells(in_memory(groups))
    if cells.shape != (n_rows,):
        raise InputError(f"There are {n_rows} rows but {cells.size} groups. Give one group a row.")
    distinct, positions = distinct_cells(cells[rows])
    codes = np.unique([category_key(cell) for cell in distinct], return_inverse=True)[1][positions]
    alone = np.array([is_missing(cell) for cell in distinct], bool)[positions]
    return np.where(alone, -1 - np.arange(len(rows)), codes)


def _of_one_type(names: list[Any]) -> Array:
    """Numbers if all of these are, and otherwise text, so that dates and pandas' intervals can name classes too."""
    for name in names:
        if isinstance(name, COLLECTIONS):
            raise InputError(f"Each row takes one label, or None. One row has a list of several: {name!r:.60}.")
    plain = np.array(names)
    return plain.astype(str) if plain.dtype == object else plain


def _refuse_ambiguous(names: Array) -> None:
    doubtful: list[Any] = [name for name in _MISSING_AS_TEXT if names.dtype.kind == "U" and name in names]
    keys = set(map(category_key, names))
    doubtful += [-1] * (len(keys) > 2 and {key for key in keys if key.startswith("-")} == {"-1"})
    if doubtful:
        raise InputError(
            f"Is the label {doubtful[0]!r} a class, or does it mean no label? "
            f"Pass unlabelled={doubtful[0]!r} for no label, or unlabelled=None for a class."
        )


def _refuse_joined(names: Array, classes: Iterable[Any]) -> None:
    if joined := first_joined(names.tolist(), classes):
        raise InputError(
            f"Is the label {joined!r} one class, or a list of several? "
            "Give each row one label, or pass unlabelled=None to take every label as a class."
        )


def _refuse_measurements(labels: Array) -> None:
    """Typed fractions are left to `read_classes`, which never takes them."""
    names, counts = np.unique(labels, return_counts=True)
    numbers = np.array([as_number(name) for name in names.tolist()], np.float64)
    if are_measurements(numbers, counts) and (labels.dtype.kind == "U" or not (numbers % 1).any()):
        raise InputError(
            f"Are the labels measurements? They are {len(names):,} different numbers in {len(labels):,} rows. "
            "Bin them into classes, or pass unlabelled=None to take every label as a class."
        )


def read_answers(y: Any, n_rows: int, classes: Array, unlabelled: Any) -> tuple[Array, Array]:
    """Like `read_labels`. A doubtful label such as -1 is a class if it was one before, or else gets a question."""
    auto = isinstance(unlabelled, str) and unlabelled == "auto"
    labels, known = read_labels(in_memory(y), None if auto else unlabelled, n_rows)
    for mark in np.array([-1]), np.array(["nan"]), np.array(["<NA>"]):
        if auto and class_codes(mark, classes)[0] < 0 and (class_codes(labels, mark) == 0).any():
            raise InputError(
                f"Is the label {mark.item()!r} a new class, or does it mean no label? "
                f"Set unlabelled={mark.item()!r} for no label, or unlabelled=None for a class."
            )
    if auto:
        _refuse_joined(np.unique(labels), classes)
    return labels, known
