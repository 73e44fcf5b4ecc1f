"""A label model: the true classes behind the votes of fallible sources, and how far each source can be trusted."""

from dataclasses import dataclass

import numpy as np
import scipy

from fieldwise.core.arrays import Array

_PRIOR_SKILL = 0.6  # a source is first believed to know the class this often, and else to guess by the class shares
_PRIOR_VOTES = 4.0  # the pseudo-count of that belief
_SHRINKAGE = 8.0  # the pseudo-count that draws each row of a confusion matrix to the source's overall skill
_MAX_STEPS = 50
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Votes:
    """Vote i is that of source `sources[i]`, which puts row `rows[i]` in class `classes[i]`. All count from 0."""

    rows: Array
    sources: Array
    classes: Array
    n_rows: int
    n_sources: int
    n_classes: int

    def indicators(self) -> "scipy.sparse.csr_array":
        """A row for each row, and a column for each pair of a source and a class."""
        places = self.rows, self.sources * self.n_classes + self.classes
        shape = self.n_rows, self.n_sources * self.n_classes
        return scipy.sparse.csr_array((np.ones(len(self.rows)), places), shape=shape)


@dataclass(frozen=True)
class Estimates:
    """Posterior means, and the ends of their credible intervals, as arrays of one shape."""

    value: Array
    low: Array
    high: Array

    @classmethod
    def of_beta(cls, hits: Array, misses: Array, level: float) -> "Estimates":
        low, high = (scipy.special.betaincinv(hits, misses, (1 + side * level) / 2) for side in (-1, 1))
        return cls(hits / (hits + misses), low, high)


@dataclass(frozen=True)
class LabelModel:
    """What `fit_label_model` has learned."""

    proba: Array
    """The posterior probability of each class, for each row."""
    shares: Array
    counts: Array
    """By source, true class and vote: the expected number of votes, with the prior's pseudo-counts."""
    information: Array
    """For each source, the part of its counts that is evidence. A vote that nothing can check is none."""

    def confusions(self, level: float = 0.9) -> Estimates:
        """By source, true class and vote: the probability of that vote, if the source votes."""
        counts = self.counts * self.information[:, None, None]
        return Estimates.of_beta(counts, counts.sum(2, keepdims=True) - counts, level)

    def accuracy(self, level: float = 0.9) -> Estimates:
        """By source: the share of its votes that are right."""
        hits = np.trace(self.counts, axis1=1, axis2=2)
        return Estimates.of_beta(hits * self.information, (self.counts.sum((1, 2)) - hits) * self.information, level)


def fit_label_model(votes: Votes, labels: Array | None = None, prior: Array | None = None) -> LabelModel:
    """Fit the model of Dawid and Skene (1979) by EM, with a prior that each source is better than chance.

    Parameters
    ----------
    votes
        At least two classes are needed. A source need not vote on every row.
    labels
        Each row's true class, or -1 where it is not known.
    prior
        Each row's class probabilities before the votes, as from a classifier that has not seen them.
        By default, the class shares, which are estimated.

    Examples
    --------
    >>> rows, sources = np.divmod(np.arange(12), 3)
    >>> votes = Votes(rows, sources, np.array([0, 0, 0, 1, 1, 0, 0, 0, 1, 1, 1, 1]), 4, 3, 2)
    >>> fit_label_model(votes).proba.argmax(1).tolist()
    [0, 1, 0, 1]
    """
    cast, k = votes.indicators(), votes.n_classes
    labels = np.full(votes.n_rows, -1) if labels is None else labels
    known = np.flatnonzero(labels >= 0)
    proba = cast @ np.tile(np.eye(k), (votes.n_sources, 1)) + (np.full(k, 0.01) if prior is None else 0.01 * prior)
    proba /= proba.sum(1, keepdims=True)
    proba[known] = np.eye(k)[labels[known]]
    checked = (np.bincount(votes.rows, minlength=votes.n_rows) > 1) | (labels >= 0) | (prior is not None)
    for _ in range(_MAX_STEPS):
        shares = (proba.sum(0) + 1) / (votes.n_rows + k)
        counts = (cast.T @ (proba * checked[:, None])).reshape(-1, k, k).transpose(0, 2, 1)
        smoothed = counts + _SHRINKAGE * _one_coin(counts, shares)
        log_confusions = np.log(smoothed / smoothed.sum(2, keepdims=True))
        logits = cast @ log_confusions.transpose(0, 2, 1).reshape(-1, k)
        before = proba
        proba = scipy.special.softmax(logits + np.log(shares if prior is None else np.maximum(prior, 1e-12)), axis=1)
        proba[known] = np.eye(k)[labels[known]]
        if np.abs(proba - before).max(initial=0) < _TOLERANCE:
            break
    counts = counts + _PRIOR_VOTES * shares[:, None] * _knowing(np.array([_PRIOR_SKILL]), shares)
    return LabelModel(proba, shares, counts, _information(votes, proba * checked[:, None], counts))


def _knowing(skill: Array, shares: Array) -> Array:
    """The confusions of sources that know the class so often, and otherwise draw one by the shares."""
    return skill[:, None, None] * np.eye(len(shares)) + (1 - skill[:, None, None]) * shares


def _one_coin(counts: Array, shares: Array) -> Array:
    """Each source's confusions, if one number told them all."""
    votes, chance = counts.sum((1, 2)), shares @ shares
    above_chance = (np.trace(counts, axis1=1, axis2=2) - chance * votes) / (1 - chance)
    return _knowing(np.clip((above_chance + _PRIOR_VOTES * _PRIOR_SKILL) / (votes + _PRIOR_VOTES), 0, 1), shares)


def _information(votes: Votes, proba: Array, counts: Array) -> Array:
    """By the missing-information principle (Louis 1982): a vote counts less by the doubt that is left about it."""
    right, total = proba[votes.rows, votes.classes], counts.sum((1, 2))
    accuracy = np.trace(counts, axis1=1, axis2=2) / total
    missing = np.bincount(votes.sources, right * (1 - right), votes.n_sources) / (accuracy * (1 - accuracy))
    return np.maximum(total - missing, _PRIOR_VOTES) / total
