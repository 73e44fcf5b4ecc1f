"""Gradient-boosted trees, grown by scikit-learn and kept as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import at_once
from fieldwise.frozen.experts import Reads
from fieldwise.frozen.experts.forest import COMPARED_ROWS, Forest, Tree, abstaining, verified
from fieldwise.frozen.labelled import Labelled

_LEAST_ROUNDS, _MOST_ROUNDS = 25, 200
_MOST_TREES = 1600
_ROWS_IN_ALL_TREES = 25_000_000
_MOST_COLUMNS = 64
_ABSENT = 5.0  # how far a class with no rows lies below the rarest, in log odds


@dataclass(frozen=True)
class Fold:
    """Rows to learn from and held-out ones, with their inputs, and a forest that learned from the first."""

    rows: Labelled
    inputs: Array
    held: Labelled
    held_inputs: Array
    forest: Forest

    @property
    def can_teach(self) -> bool:
        """Groups can leave a fold with one class, or with none of those that are held out."""
        return bool(np.ptp(self.rows.codes) and np.isin(self.held.codes, self.rows.codes).any())


@dataclass(frozen=True)
class Bins:
    """Some columns as the numbers of their quantiles. scikit-learn's own binning takes seconds if rows have weights."""

    columns: Array
    edges: Array
    """Columns by bins: where each ends, halfway to the next value."""

    @classmethod
    def learn(cls, points: Array, columns: Array, n_bins: int) -> "Bins":
        edges = np.full((len(columns), n_bins), np.finfo(np.float32).max, np.float64)
        for line, cells in zip(edges, points[:, columns].astype(np.float32).T, strict=True):
            values, counts = np.unique(cells, return_counts=True)
            between = (values[:-1].astype(np.float64) + values[1:]) / 2
            if len(values) > n_bins:
                ends = np.searchsorted(counts.cumsum(), np.arange(1, n_bins) * len(cells) / n_bins)
                between = between[np.unique(np.minimum(ends, len(between) - 1))]
            line[: len(between)] = between
        return cls(columns, edges)

    def __call__(self, points: Array) -> Array:
        return np.column_stack(list(map(np.searchsorted, self.edges, points[:, self.columns].astype(np.float32).T)))


@dataclass(frozen=True)
class Boosted:
    """Trees whose votes add up to log odds."""

    trees: Forest
    intercepts: Array
    floor: float = 1e-3

    reads, knows_shares = Reads.POINTS, False

    @classmethod
    def fit(cls, folds: Sequence[Fold], seed: int) -> tuple["Boosted", list[Array]]:
        """The mean of one model for each fold, so that none is fitted twice, and each one's held-out scores."""
        n_classes = folds[0].rows.n_classes
        rounds, n_rows = _budget(n_classes, len(folds))
        with threadpool_limits(1, "openmp"):  # where the limit holds for the whole process, this restores it
            grown = at_once(*(partial(_grow, fold, rounds, n_rows, seed) for fold in folds))
        each = (cls(Forest.join(trees, n_classes, 1), intercepts) for trees, intercepts in grown)
        trees = Forest.join([tree for trees, _ in grown for tree in trees], n_classes, len(folds))
        mean = cls(trees, np.mean([intercepts for _, intercepts in grown], axis=0))
        return mean, [model.scores(fold.held_inputs) for model, fold in zip(each, folds, strict=True)]

    def scores(self, points: Array) -> Array:
        return np.log(softmax(self.trees.shares(points) + self.intercepts, axis=1) + self.floor)


def affordable(n_classes: int, n_folds: int) -> bool:
    """Each round grows a tree for every class and fold, so many classes leave too few rounds."""
    return _budget(n_classes, n_folds)[0] >= _LEAST_ROUNDS


def _budget(n_classes: int, n_folds: int) -> tuple[int, int]:
    """The most rounds, and the most rows to learn from."""
    trees_a_round = n_folds * (1 if n_classes == 2 else n_classes)
    rounds = min(_MOST_TREES // trees_a_round, _MOST_ROUNDS)
    return rounds, _ROWS_IN_ALL_TREES // max(rounds * trees_a_round, 1)


def _grow(fold: Fold, rounds: int, n_rows: int, seed: int) -> tuple[list[Tree], Array]:
    """Boost on the columns that the forest split most often, until the held-out rows gain no more.

    Trees that cannot be read abstain. They then lower no loss, so the pool leaves them out.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    rows, held = fold.rows.take(slice(n_rows)), fold.held
    columns = np.sort(np.argsort(-fold.forest.splits(fold.inputs.shape[1]), kind="stable")[:_MOST_COLUMNS])
    bins = Bins.learn(fold.inputs[:n_rows], columns, 255 if len(columns) < 20 else 63)
    known = np.isin(held.codes, rows.codes)
    model = HistGradientBoostingClassifier(
        learning_rate=float(np.clip(12 / rounds, 0.15, 0.3)),
        max_iter=rounds,
        l2_regularization=1.0,
        max_features=0.5,
        early_stopping=True,
        n_iter_no_change=5,
        random_state=np.random.RandomState(np.random.MT19937(seed)),
    )
    checked = bins(fold.held_inputs[known]), held.codes[known], held.weights[known]
    with threadpool_limits(1, "openmp"):  # for this thread. OpenMP's own threads stall on a busy machine
        inputs = bins(fold.inputs[:n_rows])
        model.fit(inputs, rows.codes, rows.weights, X_val=checked[0], y_val=checked[1], sample_weight_val=checked[2])
        expected = model.predict_proba(inputs[:COMPARED_ROWS])

    def proba(exported: tuple[list[Tree], Array]) -> Array:
        trees, intercepts = exported
        odds = Forest.join(trees, rows.n_classes, 1).shares(fold.inputs[: len(expected)]) + intercepts
        return softmax(odds[:, model.classes_], axis=1)

    found = verified(lambda: _exported(model, bins, rows.n_classes), proba, expected)
    return found or ([abstaining(rows.n_classes)], np.zeros(rows.n_classes))


def _exported(model: Any, bins: Bins, n_classes: int) -> tuple[list[Tree], Array]:
    """scikit-learn has no public view of these trees, so the result must be `verified`."""
    scored = model.classes_[-model.n_trees_per_iteration_ :]  # of two classes, the first has log odds of zero
    start = np.r_[np.zeros(len(model.classes_) - len(scored)), model._baseline_prediction.ravel()]
    intercepts = np.full(n_classes, start.min() - _ABSENT)
    intercepts[model.classes_] = start
    pairs = (pair for predictors in model._predictors for pair in zip(predictors, scored, strict=True))
    return [_tree(predictor.nodes, code, bins) for predictor, code in pairs], intercepts


def _tree(nodes: Array, code: int, bins: Bins) -> Tree:
    is_leaf = nodes["is_leaf"].astype(bool)
    children = np.where(is_leaf, np.arange(len(nodes)), [nodes["left"], nodes["right"]]).T
    split, votes = nodes["feature_idx"], nodes["value"][is_leaf]
    thresholds = bins.edges[split, nodes["num_threshold"].astype(np.intp)]
    return bins.columns[split], thresholds, children, is_leaf, np.full(len(votes), code), votes
