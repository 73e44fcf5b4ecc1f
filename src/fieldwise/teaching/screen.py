"""A quick look at every row of a large field, for those that may be worth a question."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.geometry import squared_distances
from fieldwise.core.keys import occurrences, row_keys
from fieldwise.features.encoding import Encoding
from fieldwise.teaching.answers import Answers

_LANDMARKS, _ANSWERED_LANDMARKS = 96, 32
_RIDGE = 1e-5


class Screen:
    """Judges a row by its distances to a few sampled rows: a radial basis network imitates the rule from them."""

    def __init__(self, encoding: Encoding, sample: Array, proba: Array) -> None:
        self._points = partial(encoding.points, precision=np.float32)
        points = self._points(sample)
        self._landmarks = points[np.sort(np.unique(row_keys(sample), return_index=True)[1])[:_LANDMARKS]]
        distances = _distances(self._landmarks, points).astype(np.float64)
        centred = distances - (means := distances.mean(axis=1))[:, None]
        gram = centred @ centred.T
        gram += (_RIDGE * np.trace(gram) + 1e-9) * np.eye(len(gram))
        slopes = np.linalg.solve(gram, centred @ proba).T
        self._slopes, self._intercepts = slopes.astype(np.float32), proba.mean(axis=0) - slopes @ means

    def given(self, answers: Answers) -> Callable[[Array], Array]:
        """Gives three figures a row: its doubt, how far out it lies, and a key that is negative if it has an answer.

        The answers that lie furthest out join the landmarks, since their surroundings are now known.
        """
        answered = self._points(answers.values)
        furthest = np.argsort(-_distances(self._landmarks, answered).min(axis=0), kind="stable")[:_ANSWERED_LANDMARKS]
        landmarks = np.vstack([self._landmarks, answered[furthest]])

        def figures(values: Array) -> Array:
            distances, keys = _distances(landmarks, self._points(values)), row_keys(values)
            proba = self._slopes @ distances[: len(self._landmarks)] + self._intercepts[:, None]
            second, first = np.sort(proba, axis=0)[-2:]
            marks = np.where(occurrences(keys, answers.keys), -1.0, keys >> 11)
            return np.column_stack([second - first, distances.min(axis=0), marks])

        return figures


def shortlist(figures: Array, n: int, size: int) -> Array:
    """The positions of the most doubtful and the most unfamiliar among the different, unanswered rows."""
    keys, rows = np.unique(figures[:, 2], return_index=True)
    rows = rows[keys >= 0]
    doubtful, unfamiliar = (rows[np.argsort(-figures[rows, j])] for j in (0, 1))
    return np.union1d(doubtful[: size + n], unfamiliar[:size])


def _distances(landmarks: Array, points: Array) -> Array:
    squared = squared_distances(landmarks, points)
    return np.sqrt(squared, out=squared)
