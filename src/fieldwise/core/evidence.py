"""Labels as evidence: exact, unreliable, narrowed to a set of classes, or absent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.inputs.cells import as_cells
from fieldwise.core.inputs.labels import class_codes, read_answers, read_classes, read_labels
from fieldwise.core.inputs.options import read_weights
from fieldwise.core.inputs.partitions import in_memory
from fieldwise.errors import InputError


@dataclass(frozen=True)
class Evidence:
    """What each row's label says about its class.

    >>> evidence = Evidence.read(["a", "b", {"b", "c"}, None], n_rows=4)
    >>> evidence.likelihoods[evidence.codes]
    array([[1., 0., 0.],
           [0., 1., 0.],
           [0., 1., 1.],
           [1., 1., 1.]])
    """

    classes: Array
    codes: Array
    """Each row's line of `likelihoods`. A class's own label has that class's position, and no label has -1."""
    likelihoods: Array
    """The probability of each kind of label, given each class."""

    @classmethod
    def read(
        cls, y: Any, n_rows: int, unlabelled: Any = "auto", noise: Any = 0.0, weights: Array | None = None
    ) -> "Evidence":
        """`noise` is the probability that a label is wrong, or a matrix of each label's by true class."""
        y = in_memory(y)
        cells = None if y is None else as_cells(y)
        sets: dict[int, frozenset[Any]] = {}
        if cells is not None and cells.dtype == object and cells.ndim == 1:
            sets = {row: frozenset(cell) for row, cell in enumerate(cells) if isinstance(cell, set | frozenset)}
            cells = cells.copy()
            cells[list(sets)] = None
        labels, known = read_labels(cells, unlabelled, n_rows)
        kinds = [kind for kind in dict.fromkeys(sets.values()) if kind]
        named = labels if weights is None else labels[weights[known] > 0]
        members = [member for kind in kinds for member in kind]
        classes = read_classes(np.array([*np.unique(named).tolist(), *members]) if members else named)
        codes = np.full(n_rows, -1, dtype=np.intp)
        codes[known] = class_codes(labels, classes)
        numbers = {kind: len(classes) + number for number, kind in enumerate(kinds)}
        codes[list(sets)] = [numbers.get(kind, -1) for kind in sets.values()]
        single = _confusion(noise, len(classes)).T
        narrowed = [single[class_codes(np.array(list(kind)), classes)].sum(axis=0) for kind in kinds]
        return cls(classes, codes, np.vstack([single, *narrowed, np.ones(len(classes))]))

    @property
    def exact(self) -> bool:
        """Whether every label settles its row's class."""
        return np.array_equal(self.likelihoods[:-1], np.eye(len(self.classes)))


def labelled_accuracy(classifier: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """A classifier's accuracy on the rows whose label names one class."""
    decided = class_codes(in_memory(classifier.predict(X)), classifier.classes_)
    cells = as_cells(in_memory(y))
    if cells.dtype == object and cells.ndim == 1:
        cells = np.where([isinstance(cell, set | frozenset) for cell in cells], np.array(None), cells)
    labels, known = read_answers(cells, len(decided), classifier.classes_, classifier.unlabelled)
    weights = read_weights(in_memory(sample_weight), len(decided))[known]
    if not weights.any():
        raise InputError("No row has a label, so there is nothing to score.")
    return float(np.average(class_codes(labels, classifier.classes_) == decided[known], weights=weights))


def _confusion(noise: Any, n_classes: int) -> Array:
    try:
        matrix = np.asarray(noise, dtype=np.float64)
    except (TypeError, ValueError):
        matrix = np.array(np.nan)
    if matrix.ndim == 0 and 0 <= matrix < 1 - 1 / n_classes:
        return np.where(np.eye(n_classes, dtype=bool), 1 - matrix, matrix / (n_classes - 1))
    if matrix.shape == (n_classes, n_classes) and np.all((matrix >= 0) & (matrix < np.inf)) and matrix.diagonal().all():
        return normalise(matrix) * (matrix > 0)
    raise InputError(
        f"label_noise must be a probability below {1 - 1 / n_classes:.3g}, or a {n_classes} by {n_classes} matrix "
        "with true classes as rows and no zero on its diagonal."
    )


def design_effect(residuals: Array, groups: Array) -> float:
    """How many rows tell as much as one independent row, from how alike the residuals within a group are."""
    groups = np.unique(groups, return_inverse=True)[1]
    sizes, sums = np.bincount(groups), np.zeros((groups.max() + 1, residuals.shape[1]))
    np.add.at(sums, groups, residuals)
    if len(sizes) == 1 or not residuals.any():
        return 1.0
    effect = (sums**2).sum() / (residuals**2).sum() / (1 - sizes @ sizes / len(groups) ** 2)
    return float(np.clip(effect, 1, sizes @ sizes / len(groups)))
