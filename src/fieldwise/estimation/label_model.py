"""A label model: the true classes behind the votes of fallible sources, and how far each source can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from fieldwise.core.arrays import Array, normalise

_PRIOR_SKILL = 0.7  # a source is first believed to know the class this often, and else to be of no help
_SHRINKAGE = 16.0  # the pseudo-count of that belief, and of the one that all of a source's votes are alike in it
_PRIOR_VOTES = 4.0  # the pseudo-count in an interval
_MOST_VOTES = 100.0  # sources share some errors, so more votes than this that no label checks make nothing surer
_RULE_PRIOR = 0.7  # the prior's weight for a source that names one class only. EM alone lets such rules run away
_MAX_STEPS = 30
_TOLERANCE = 1e-3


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

    def tally(self, weights: Array) -> Array:
        """Each row's votes for each class, where each source counts by its weight."""
        return self.indicators() @ np.kron(weights[:, None], np.eye(self.n_classes))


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
    evidence: Array
    """By source, vote and true class: the log of the factor by which that vote changes the odds."""
    counts: Array
    """By source, true class and vote: the expected number of votes, with the prior's pseudo-counts."""
    information: Array
    """For each source, the part of its counts that is evidence. A vote that nothing can check is none."""

    def accuracy(self, level: float = 0.9) -> Estimates:
        """By source: the share of its votes that are right."""
        hits = np.trace(self.counts, axis1=1, axis2=2)
        return Estimates.of_beta(hits * self.information, (self.counts.sum((1, 2)) - hits) * self.information, level)


def fit_label_model(
    votes: Votes,
    labels: Array | None = None,
    *,
    weights: Array | None = None,
    view: Callable[[Array], Array] | None = None,
) -> LabelModel:
    """Fit the model of Dawid and Skene (1979) by EM, with a prior that each source is better than chance.

    Parameters
    ----------
    votes
        At least two classes are needed. A source need not vote on every row.
    labels
        Each row's true class, or -1 where it is not known.
    weights
        How much each source counts. By default, once.
    view
        Evidence that is learned alongside, as in co-training. It takes the posteriors, and gives each row the log
        likelihood ratios that the other rows' posteriors suggest for it.

    Examples
    --------
    >>> rows, sources = np.divmod(np.arange(12), 3)
    >>> votes = Votes(rows, sources, np.array([0, 0, 0, 1, 1, 0, 0, 0, 1, 1, 1, 1]), 4, 3, 2)
    >>> fit_label_model(votes).proba.argmax(1).tolist()
    [0, 1, 0, 1]
    """
    cast, k = votes.indicators(), votes.n_classes
    labels = np.full(votes.n_rows, -1) if labels is None else labels
    known, same = labels >= 0, np.eye(k)
    weights = np.ones(votes.n_sources) if weights is None else weights
    checked = (np.bincount(votes.rows, minlength=votes.n_rows) > 1) | (view is not None) | known
    proba = normalise(votes.tally(weights) + 0.01)
    proba[known] = same[labels[known]]

    totals = cast.sum(axis=0).reshape(-1, k)
    is_rule = (np.count_nonzero(totals, axis=1) == 1) & (2 * totals.sum(axis=1) <= votes.n_rows)

    def counted(rows: Array) -> Array:
        """By source, vote and true class."""
        return (cast.T @ (proba * rows[:, None])).reshape(-1, k, k)

    for _ in range(_MAX_STEPS):
        shares, inferred = (proba.sum(axis=0) + 1) / (votes.n_rows + k), counted(checked & ~known)
        inferred /= np.maximum(inferred.sum(axis=(1, 2), keepdims=True) / _MOST_VOTES, 1)
        given_vote = _given_vote(counted(known) + inferred, shares)
        given_vote[is_rule] += _RULE_PRIOR * (_knowing(np.array([_PRIOR_SKILL]), shares) - given_vote[is_rule])
        evidence = weights[:, None, None] * np.log(given_vote / shares + 1e-4)
        logits = cast @ evidence.reshape(-1, k) + np.log(shares)
        before, proba = proba, scipy.special.softmax(logits + (view(proba) if view else 0), axis=1)
        proba[known] = same[labels[known]]
        if np.abs(proba - before).max(initial=0) < _TOLERANCE:
            break
    counts = counted(checked).mT + _PRIOR_VOTES * shares[:, None] * _knowing(np.array([_PRIOR_SKILL]), shares)
    return LabelModel(proba, evidence, counts, _information(votes, proba * checked[:, None], counts))


def _knowing(skill: Array, shares: Array) -> Array:
    """The confusions of sources that know the class so often, and otherwise draw one by the shares."""
    return skill[:, None, None] * np.eye(len(shares)) + (1 - skill[:, None, None]) * shares


def _given_vote(counts: Array, shares: Array) -> Array:
    """Each class's probability after each vote, drawn toward what the source's one overall skill would give.

    Put this way round, it suits a rule that only ever names one class as well as a source that names them all.
    """
    cast, prior = counts.sum(axis=2), _SHRINKAGE * (1 - shares @ shares)
    by_chance = cast @ shares
    beyond_chance = np.trace(counts, axis1=1, axis2=2) - by_chance + prior * _PRIOR_SKILL
    skill = np.clip(beyond_chance / (cast.sum(axis=1) - by_chance + prior), 0, 1)
    return normalise(counts + _SHRINKAGE * _knowing(skill, shares))


def _information(votes: Votes, proba: Array, counts: Array) -> Array:
    """By the missing-information principle (Louis 1982): a vote counts less by the doubt that is left about it."""
    right, total = proba[votes.rows, votes.classes], counts.sum((1, 2))
    accuracy = np.trace(counts, axis1=1, axis2=2) / total
    missing = np.bincount(votes.sources, right * (1 - right), votes.n_sources) / (accuracy * (1 - accuracy))
    return np.maximum(total - missing, _PRIOR_VOTES) / total
