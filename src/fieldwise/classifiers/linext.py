"""LINEXT: Levine and Khuon's linear extension of the training set."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.neighbors import NearestNeighbors

from fieldwise.classifiers.supervised import labelled_rows
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import LabelsLike, TableLike
from fieldwise.core.inputs.rows import read_values
from fieldwise.core.kernels.compiled import kernel


class Linext(ClassifierMixin, BaseEstimator):
    """Give each row the label of the nearest training row.

    On one column the probabilities are the labels joined by straight lines, as in the paper, and cutting them
    at one half is the nearest-neighbour rule. On several they are the nearest row's label. Equal training rows
    share their labels. Distances are raw, so scale the columns first if their units differ.

    References
    ----------
    Levine and Khuon (1991), Performance measures for adaptive decisioning systems. MIT Lincoln Laboratory report 927.

    Examples
    --------
    >>> model = Linext().fit([[0.0], [1.0], [3.0]], ["H0", "H0", "H1"])
    >>> model.predict([[1.5], [2.5]])
    array(['H0', 'H1'], dtype='<U2')
    >>> model.predict_proba([[1.5]])
    array([[0.75, 0.25]])
    """

    raw_distance = True

    def fit(self, X: TableLike, y: LabelsLike) -> Self:
        """Learn from the rows that have a label."""
        values, self.classes_, codes = labelled_rows(self, X, y)
        varying = np.flatnonzero(np.ptp(values, axis=0))
        self._columns = varying if len(varying) else np.array([0])
        self._places, inverse = np.unique(values[:, self._columns], axis=0, return_inverse=True)
        votes = np.zeros((len(self._places), len(self.classes_)))
        np.add.at(votes, (inverse.ravel(), codes), 1)
        self._labels = votes / votes.sum(axis=1, keepdims=True)
        # The search expands its squares, which would lose the distances to a large offset.
        self._search = NearestNeighbors(n_neighbors=1).fit(self._places - self._places[0]) if len(varying) > 1 else None
        return self

    def predict_proba(self, X: TableLike) -> Array:
        rows = np.asarray(read_values(self, X), dtype=np.float64)[:, self._columns]
        if self._search is not None:
            return self._labels[self._search.kneighbors(rows - self._places[0], return_distance=False)[:, 0]]
        if len(self._places) == 1:
            return self._labels.repeat(len(rows), axis=0)
        places = self._places[:, 0]
        values = rows[:, 0].clip(places[0], places[-1])
        right = np.searchsorted(places, values).clip(min=1)
        to_left, to_right = (values - places[right - 1])[:, None], (places[right] - values)[:, None]
        return (to_right * self._labels[right - 1] + to_left * self._labels[right]) / (to_left + to_right)

    def predict(self, X: TableLike) -> Array:
        decided = self.predict_proba(X).argmax(axis=1)
        return self.classes_[decided]

    def predict_sets(self, training: Array, labels: Array, test: Array) -> Array:
        """What `fit` then `predict` would give on each of many sets, as sets by test rows.

        `training` and `test` are sets by rows by columns, and every training set has the same `labels`.
        """
        if training.shape[::2] != test.shape[::2] or training.shape[1] != len(labels):
            raise ValueError("There must be one test set a training set, with the same columns, and one label a row.")
        classes, codes = np.unique(labels, return_inverse=True)
        decided = np.empty(test.shape[:2], dtype=np.intp)
        slow = np.ones(len(training), dtype=bool)
        if training.shape[2] == 1 and len(labels) > 1:
            values, queries = (np.ascontiguousarray(rows[..., 0], dtype=np.float64) for rows in (training, test))
            slow = _nearest_on_a_line(values, values.argsort(axis=1), codes, queries, decided)
        for i in np.flatnonzero(slow):
            decided[i] = clone(self).fit(training[i], codes).predict(test[i])
        return decided if np.array_equal(classes, np.arange(len(classes))) else classes[decided]


@kernel
def _nearest_on_a_line(values: Array, orders: Array, codes: Array, queries: Array, decided: Array) -> Array:
    """Fill in `decided`, and return which sets have equal values, whose labels this does not share out.

    Only the cuts between neighbours of different classes matter. They are few, so counting those below each
    query, which vectorises, beats a binary search.
    """
    repeats = np.zeros(len(values), dtype=np.bool_)
    for i in range(len(values)):
        row, order, asked, answers = values[i], orders[i], queries[i], decided[i]
        answers[:] = codes[order[0]]
        for j in range(1, len(order)):
            left, right = order[j - 1], order[j]
            repeats[i] |= row[left] == row[right]
            change = codes[right] - codes[left]
            if change:
                cut = (row[left] + row[right]) / 2
                if change < 0:  # a query on the cut goes to the earlier class
                    cut = np.nextafter(cut, -np.inf)
                for q in range(len(asked)):
                    answers[q] += change if asked[q] > cut else 0
    return repeats
