"""Cross-validation over partly labelled rows."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold, StratifiedKFold

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import (
    Label,
    LabelsLike,
    TableLike,
)
from fieldwise.core.inputs.labels import class_codes, group_codes, read_classes, read_labels
from fieldwise.errors import InputError


@dataclass(eq=False, repr=False)
class LabelledKFold(BaseCrossValidator):
    """Stratified folds of the labelled rows. Unlabelled rows are always on the training side.

    Given `groups`, `split` keeps the labelled rows of a group together.

    Parameters
    ----------
    n_splits : the number of folds.
    unlabelled : a value of `y` that means "no label", besides None, NaN and blank text.
    random_state : the seed by which the rows are shuffled.

    Examples
    --------
    >>> y = ["a", "a", "b", "b", None]
    >>> [(len(train), len(test)) for train, test in LabelledKFold(2).split(np.zeros((5, 1)), y)]
    [(3, 2), (3, 2)]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    n_splits: int = 5
    _: KW_ONLY
    unlabelled: Label | None = "auto"
    random_state: int | None = 0

    def get_n_splits(
        self, X: TableLike | None = None, y: LabelsLike | None = None, groups: LabelsLike | None = None
    ) -> int:
        return self.n_splits

    def split(
        self, X: TableLike, y: LabelsLike | None = None, groups: LabelsLike | None = None
    ) -> Iterator[tuple[Array, Array]]:
        labels, known = read_labels(y, self.unlabelled)
        rows = np.flatnonzero(known)
        codes, group_of = class_codes(labels, read_classes(labels)), group_codes(groups, len(known), rows)
        most = np.bincount(codes).max() if group_of is None else len(np.unique(group_of))
        if most < self.n_splits:
            what = "labels in the largest class" if group_of is None else "groups with labels"
            raise InputError(f"There are {most} {what}, too few for {self.n_splits} folds. Lower n_splits.")
        splitter = StratifiedKFold if group_of is None else StratifiedGroupKFold
        folds = splitter(self.n_splits, shuffle=True, random_state=self.random_state)
        for _, test in folds.split(rows, codes, group_of):
            yield np.delete(np.arange(len(known)), rows[test]), rows[test]
