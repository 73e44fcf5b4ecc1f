"""The labelled rows in one canonical form, and their folds."""

from dataclasses import dataclass, replace

import numpy as np

from fieldwise.core.arrays import Array, one_hot, ranks_within
from fieldwise.core.keys import positions_among, row_keys

FOLDS = 5
_MOST_COPIES = 50
_ONE_CLASS = 0.7  # of the way from chance to always
_LONE = 0.9  # of a class's rows in one fold


@dataclass(frozen=True)
class Labelled:
    """Labelled rows in a random order that depends only on their values and the seed.

    The order in which they came and the names of their classes leave no trace, and a weight of two is the row twice.
    Any prefix is a sample that holds every class it has room for.
    """

    values: Array
    codes: Array
    weights: Array
    """Scaled to a mean of one."""
    folds: Array
    groups: Array | None
    n_classes: int

    @classmethod
    def gather(
        cls, values: Array, codes: Array, weights: Array, groups: Array | None, n_classes: int, seed: int
    ) -> "Labelled":
        """Merge equal rows, shuffle them, and deal them into folds that keep each group whole."""
        group_codes = np.zeros(len(codes)) if groups is None else groups
        keys = np.column_stack([np.where(np.isnan(values), np.inf, values), group_codes, codes])
        if not len(counted := np.flatnonzero(weights > 0)):
            return cls(values[:0], codes[:0], np.empty(0), codes[:0], None, n_classes)
        rows, inverse = _distinct(keys[counted])
        rows, merged = counted[rows], np.bincount(inverse, weights[counted])
        if _repeats_by_chance(keys[rows, :-2], merged):
            # Here equal rows are separate draws. Holding them out together would test on what is never new.
            copies = np.clip(merged, 1, _MOST_COPIES).astype(np.intp)
            rows, merged = np.repeat(rows, copies), np.repeat(merged / copies, copies)
        order = np.random.default_rng(seed).permutation(len(rows))
        order = order[np.argsort(ranks_within(codes[rows[order]]) >= FOLDS, kind="stable")]
        rows, merged = rows[order], merged[order]
        groups = None if groups is None else groups[rows]
        folds = _deal_rows(codes[rows]) if groups is None else _deal_groups(groups, codes[rows])
        return cls(values[rows], codes[rows], merged / merged.mean(), folds, groups, n_classes)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array | slice) -> "Labelled":
        weights, groups = self.weights[rows], None if self.groups is None else self.groups[rows]
        values, codes, folds = self.values[rows], self.codes[rows], self.folds[rows]
        return Labelled(values, codes, weights / (weights.mean() if len(codes) else 1), folds, groups, self.n_classes)

    def places_of(self, values: Array, codes: Array) -> Array:
        """Where these rows, from which it was gathered, are now."""
        return positions_among(row_keys(np.c_[values, codes]), row_keys(np.c_[self.values, self.codes]))

    def freed(self, rows: Array) -> "Labelled":
        """With the rows under this mask taken out of their groups, and the folds dealt again."""
        if self.groups is None or rows.all():
            return replace(self, groups=None, folds=_deal_rows(self.codes))
        groups = np.where(rows, self.groups.max() + 1 + np.arange(len(self)), self.groups)
        return replace(self, groups=groups, folds=_deal_groups(groups, self.codes))

    @property
    def members(self) -> Array:
        """Rows by classes: each row's weight, in the column of its class."""
        return one_hot(self.codes, self.n_classes) * self.weights[:, None]

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes, self.weights, self.n_classes)

    @property
    def shares(self) -> Array:
        return self.counts / self.weights.sum()

    @property
    def groups_go_with_classes(self) -> bool:
        """Whether rows of one group mostly share their class, as a polygon's pixels do."""
        if self.groups is None:
            return False
        group = np.unique(self.groups, return_inverse=True)[1]
        cells = np.unique(group * self.n_classes + self.codes, return_counts=True)[1]
        pairs, alike = (float(counts @ (counts - 1)) for counts in (np.bincount(group), cells))
        by_chance = self.shares @ self.shares
        return bool(alike > pairs * (by_chance + _ONE_CLASS * (1 - by_chance)))

    @property
    def in_lone_class(self) -> Array:
        """For each row, whether the other folds have hardly any rows of its class."""
        return _in_lone_class(self.codes, self.folds)


def _in_lone_class(codes: Array, folds: Array) -> Array:
    cells = codes * FOLDS + folds
    return np.bincount(cells)[cells] > _LONE * np.bincount(codes)[codes]


def _distinct(keys: Array) -> tuple[Array, Array]:
    """One position for each different row, in sorted order, and each row's number in that list."""
    order = np.lexsort(keys.T[::-1])
    new = np.r_[True, (keys[order[1:]] != keys[order[:-1]]).any(axis=1)]
    inverse = np.empty(len(keys), dtype=np.intp)
    inverse[order] = np.cumsum(new) - 1
    return order[new], inverse


def _repeats_by_chance(values: Array, weights: Array) -> bool:
    """Whether the columns take so few values that a row can expect a twin."""
    twins = weights.sum() if (weights > 1).any() else 0.0
    for column in values.T:
        if twins < 0.05:
            return False
        shares = np.bincount(np.unique(column, return_inverse=True)[1], weights) / weights.sum()
        unique_to_a_row = len(shares) == len(column)
        twins *= 0.0 if unique_to_a_row and len(column) > FOLDS else shares @ shares
    return bool(twins >= 0.05)


def _deal_rows(codes: Array) -> Array:
    """Deal each class round the folds, starting where the class that came up before it stopped."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    folds = np.empty(len(codes), dtype=np.intp)
    folds[np.argsort(first[inverse], kind="stable")] = np.arange(len(codes)) % FOLDS
    return folds


def _deal_groups(groups: Array, codes: Array) -> Array:
    """Deal whole groups round the folds. Unless two classes span folds, there is nothing to hold out but rows."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    order = np.argsort(first)
    folds = np.empty(len(first), dtype=np.intp)
    folds[order] = _deal_rows(codes[first[order]])
    spanning = np.unique(codes[~_in_lone_class(codes, folds[inverse])])
    return folds[inverse] if len(spanning) > 1 else _deal_rows(codes)
