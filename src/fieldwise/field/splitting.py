"""Cross-validation over partly labelled rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold, StratifiedKFold

from fieldwise.core.arrays import Array
from fieldwise.core.labels import read_labels


class LabelledKFold(BaseCrossValidator):
    """Stratified folds of the labelled rows. Unlabelled rows are always on the training side.

    With `groups`, the labelled rows of a group stay together.

    >>> y = ["a", "a", "b", "b", None]
    >>> [(len(train), len(test)) for train, test in LabelledKFold(2).split(np.zeros((5, 1)), y)]
    [(3, 2), (3, 2)]
    """

    def __init__(self, n_splits: int = 5, *, unlabelled: Any = "auto", random_state: int | None = 0) -> None:
        self.n_splits = n_splits
        self.unlabelled = unlabelled
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        labels, known = read_labels(y, self.unlabelled)
        rows = np.flatnonzero(known)
        splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
        folds = splitter(self.n_splits, shuffle=True, random_state=self.random_state)
        for _, test in folds.split(rows, labels, None if groups is None else np.asarray(groups)[rows]):
            yield np.setdiff1d(np.arange(len(known)), rows[test]), rows[test]
