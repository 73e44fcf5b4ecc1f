"""Whether a text column tells anything about the labels that the other columns do not."""

from collections.abc import Sequence

import numpy as np

from fieldwise.core.arrays import Array, one_hot

_MOST_ROWS = 1500
_CLEARLY = 3.0  # in log likelihood, which a useless column gains by chance about three times in a hundred
_RIDGE, _FREE = 1.0, 1e6  # the second leaves the intercept without a penalty
_TREES = 100


def screened_rows(n_rows: int) -> Array:
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:_MOST_ROWS])


def helpful(texts: Sequence[Array], others: Array, labels: Array, sentences: Sequence[bool]) -> list[bool]:
    """For each text's vectors, whether they clearly raise the likelihood of held-out labels: a likelihood-ratio test.

    Where the other columns show nothing either, the labels are too few to tell, and `sentences` stay.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    known = _forest_scores(others, labels)
    so_far = _gain([known], labels)
    gains = (_gain([known, _ridge_scores(np.nan_to_num(vectors), labels)], labels) - so_far for vectors in texts)
    return [gain > _CLEARLY or (prose and so_far < _CLEARLY) for gain, prose in zip(gains, sentences, strict=True)]


def _forest_scores(values: Array, labels: Array) -> Array:
    """The log of each row's votes from the trees that did not draw it, against the class shares without it."""
    from sklearn.ensemble import ExtraTreesClassifier

    others = np.bincount(labels) - one_hot(labels, labels.max() + 1)
    if not values.shape[1] or len(labels) < 4:
        return 0 * others
    forest = ExtraTreesClassifier(_TREES, bootstrap=True, oob_score=True, random_state=0)
    votes = forest.fit(np.clip(values, -1e30, 1e30), labels).oob_decision_function_
    return np.log(np.divide(votes * (len(labels) - 1), others, np.ones_like(votes), where=others > 0) + 0.1)


def _ridge_scores(vectors: Array, labels: Array) -> Array:
    """Ridge regression's leave-one-out predictions of the classes, in closed form, less the shares without the row."""
    targets = one_hot(labels, labels.max() + 1)
    vectors, targets = vectors - vectors.mean(axis=0), targets - targets.mean(axis=0)
    inverse = np.linalg.inv(vectors @ vectors.T + _FREE + _RIDGE * np.eye(len(labels)))
    shares_without = -targets / max(len(labels) - 1, 1)
    scores = targets - inverse @ targets / np.diag(inverse)[:, None] - shares_without
    return scores / (scores.std() + 1e-9)


def _gain(scores: list[Array], labels: Array) -> float:
    """How much the best pool of these scores adds to the log likelihood that the class shares give."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    stacked, prior, rows = np.array(scores), np.log(np.bincount(labels)), np.arange(len(labels))

    def loss(weights: Array) -> float:
        return -log_softmax(prior + np.tensordot(weights, stacked, 1), axis=1)[rows, labels].sum()

    start = np.zeros(len(scores))
    return loss(start) - minimize(loss, start, bounds=[(0, 10)] * len(scores)).fun
