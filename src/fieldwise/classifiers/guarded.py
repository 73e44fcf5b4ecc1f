"""What the classifiers that teach themselves have in common: reading rows, validation and rolling back."""

from abc import ABC, abstractmethod
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fieldwise.core.arrays import Array, ranks_within
from fieldwise.core.evidence import labelled_accuracy
from fieldwise.core.inputs.aliases import Label, LabelsLike, TableLike
from fieldwise.core.inputs.labels import class_codes, read_answers, read_classes, read_labels
from fieldwise.core.inputs.partitions import in_memory, partition_sizes, sample_positions, take_rows
from fieldwise.core.inputs.rows import read_values
from fieldwise.core.inputs.settings import read_seed
from fieldwise.errors import InputError
from fieldwise.guard import StepVerdict

FIELD_ROWS = 50_000


class GuardedClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier whose steps must pass validation rows, and whose last `adapt` can be undone.

    A subclass replaces its fitted attributes and never changes one in place, so remembering them is cheap.
    """

    unlabelled: Label | None
    random_state: int | np.random.RandomState | None

    def fit(self, X: TableLike, y: LabelsLike, validation: tuple[TableLike, LabelsLike] | None = None) -> Self:
        """Learn from the labelled rows, then adapt to any others.

        `validation` is a pair of rows and labels that only the guard sees. Take them from the field if you can.
        Without it, labelled rows are held out.
        """
        values = self._read(in_memory(X), reset=True)
        labels, known = read_labels(in_memory(y), self.unlabelled, len(values))
        self.classes_, self._seed = read_classes(labels), read_seed(self.random_state)
        self.verdicts_: list[StepVerdict] = []
        self._earlier: dict[str, Any] | None = None
        if validation is not None:
            rows = self._read(in_memory(validation[0]))
            answers, given = read_answers(validation[1], len(rows), self.classes_, self.unlabelled)
            if not given.any():
                raise InputError("No validation row has a label.")
            validation = take_rows(rows, np.flatnonzero(given)), class_codes(answers, self.classes_)
        self._learn(take_rows(values, np.flatnonzero(known)), class_codes(labels, self.classes_), validation)
        return self if known.all() else self._adapt_to(take_rows(values, np.flatnonzero(~known)))

    def adapt(self, X: TableLike) -> Self:
        """Learn from unlabelled rows, as far as the guard allows. Of more than 50,000, a sample is used."""
        check_is_fitted(self)
        return self._adapt_to(self._read(X))

    def rollback(self) -> Self:
        """Undo the last `adapt`."""
        check_is_fitted(self)
        if self._earlier is None:
            raise InputError("There is no adaptation to roll back.")
        for name, value in {**self._earlier, "_earlier": None}.items():
            setattr(self, name, value)
        return self

    def score(self, X: TableLike, y: LabelsLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy on the rows that have a label."""
        return labelled_accuracy(self, X, y, sample_weight)

    @abstractmethod
    def _learn(self, values: Any, codes: Array, validation: tuple[Any, Array] | None) -> None: ...

    @abstractmethod
    def _adapt(self, field: Any) -> None: ...

    def _read(self, X: Any, reset: bool = False) -> Any:
        return read_values(self, X, reset=reset)

    def _adapt_to(self, field: Any) -> Self:
        sizes = partition_sizes(field)
        if not sum(sizes):
            raise InputError("The field has no rows.")
        settings = self.get_params(deep=False)
        earlier = {name: value for name, value in vars(self).items() if name not in settings and name != "_earlier"}
        self._adapt(take_rows(field, np.sort(sample_positions(sum(sizes), FIELD_ROWS, self._seed)), sizes))
        self._earlier = earlier
        return self


def deal_folds(codes: Array, n_folds: int, seed: int) -> Array:
    """Each row's fold, with every class spread evenly. A class of one row gets -1: it is never held out."""
    order = np.random.default_rng(seed).permutation(len(codes))
    folds = ranks_within(codes[order])[np.argsort(order)] % n_folds
    return np.where(np.bincount(codes)[codes] > 1, folds, -1)


def stacked(top: Any, bottom: Any) -> Any:
    """The rows of two arrays or two frames."""
    if isinstance(top, np.ndarray) or isinstance(bottom, np.ndarray):
        return np.concatenate([top, bottom])
    first, second = nw.from_native(top), nw.from_native(bottom)
    if first.implementation is not second.implementation:
        second = nw.from_arrow(second.to_arrow(), backend=first.implementation)
    if first.implementation.is_polars():  # which will not stack whole numbers on fractions
        return nw.get_native_namespace(first).concat([top, second.to_native()], how="vertical_relaxed")
    return nw.concat([first, second]).to_native()
