"""Read a label column in which some rows have no label."""

from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from fieldwise.core.arrays import Array
from fieldwise.core.cells import as_cells, category_key, is_gap
from fieldwise.errors import InputError
from fieldwise.limits import MAX_CLASSES


def read_labels(y: Any, unlabelled: Any = "auto", n_rows: int | None = None) -> tuple[Array, Array]:
    """Return the labels that are there, and the mask of the rows that have one.

    None, NaN, pandas' NA and blank text always mean "no label", and so does the value `unlabelled`.

    >>> read_labels(["cat", None, "dog", ""])
    (array(['cat', 'dog'], dtype='<U3'), array([ True, False,  True, False]))
    """
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    cells = as_cells(y)
    if cells.ndim != 1:
        cells = column_or_1d(cells, warn=True)
    if n_rows is not None and len(cells) != n_rows:
        raise InputError(f"There are {n_rows} rows but {len(cells)} labels. Give one label a row, or None.")
    known = cells == cells if cells.dtype.kind in "biuf" else np.array([not is_gap(cell) for cell in cells], bool)
    if unlabelled is not None and unlabelled != "auto":
        known[known] = [category_key(cell) != category_key(unlabelled) for cell in cells[known]]
    labels = np.array(cells[known].tolist()) if cells.dtype == object else cells[known]
    if unlabelled == "auto":
        _refuse_ambiguous_minus_one(labels)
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


def _refuse_ambiguous_minus_one(labels: Array) -> None:
    distinct = {category_key(label) for label in np.unique(labels)}
    if len(distinct) > 2 and {label for label in distinct if label.startswith("-")} == {"-1"}:
        raise InputError(
            "Is the label -1 a class, or does it mean no label? Pass unlabelled=-1 for no label, "
            "or unlabelled=None for a class."
        )
