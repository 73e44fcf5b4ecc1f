"""An audit whose rows are the held-out rows too. What was learned from their labels must not be judged by them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fieldwise.checking.scores import Scores
from fieldwise.core.arrays import Array, ranks_within
from fieldwise.core.keys import row_keys

_FOLDS = 5
_LEAST_SHARE = 0.25  # of the held-out rows. Fewer hardly sway what is learned, and rounded scores agree by chance


@dataclass(frozen=True)
class ReusedRows:
    """The positions of the same rows, among the held-out ones and in the field."""

    held_out: Array
    field: Array

    @classmethod
    def find(cls, scores: Scores, truth: Array) -> "ReusedRows | None":
        """Pair the rows that have equal scores and labels. `truth` is -1 where a field row was not audited."""

        def keys(proba: Array, codes: Array) -> Array:
            hashes = row_keys(np.c_[proba.round(4), codes])
            return hashes + ranks_within(hashes).astype(np.uint64)

        if not len(audited := np.flatnonzero(truth >= 0)):
            return None
        sides = keys(scores.held_out, scores.codes), keys(scores.field[audited], truth[audited])
        _, held_out, among_audited = np.intersect1d(*sides, return_indices=True)
        return cls(held_out, audited[among_audited]) if len(held_out) >= _LEAST_SHARE * len(scores.codes) else None

    def cross_fitted(self, scores: Scores, decided: Array, correct: Callable[[Scores], Array]) -> Array:
        """The `decided` field, but with each of these rows corrected by held-out rows that leave out its fold."""
        decided, own = decided.copy(), scores.own_held_out
        for fold in range(_FOLDS):
            rest = np.delete(np.arange(len(scores.codes)), self.held_out[fold::_FOLDS])
            own_rest, rows = None if own is None else own[rest], self.field[fold::_FOLDS]
            others = replace(scores, held_out=scores.held_out[rest], codes=scores.codes[rest], own_held_out=own_rest)
            decided[rows] = (correct(others) if np.ptp(others.codes) else scores.own)[rows]
        return decided
