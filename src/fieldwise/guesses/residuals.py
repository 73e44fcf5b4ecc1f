"""Correct the consensus by the true labels, with a Gaussian process on its residuals.

Its kernel adds up the ways in which guesses go wrong: for a class as a whole, for one source's vote at some
confidence, and in one region of the features. Other opinions enter as fixed effects with Gaussian priors. How large
each part is, and whether the guesses deserve trust at all, is settled by the marginal likelihood (Rasmussen and
Williams, 2006, sections 2.7 and 5.4).
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import scipy
from scipy.special import softmax

from fieldwise.core.arrays import Array, one_hot
from fieldwise.core.geometry import squared_distances
from fieldwise.frozen.experts.kernel_ridge import ANCHORS, Kernel
from fieldwise.frozen.labelled import Labelled
from fieldwise.guesses.consensus import Consensus, Opinions

# Prior variances, on the scale of probabilities:
_OF_FEATURES, _OF_VOTES, _OF_CLASSES = (0.03, 0.15, 0.7, 3.0), (0.003, 0.03, 0.15), 0.02
_NOISES = (0.03, 0.06, 0.12, 0.25, 0.5)
_SILENT_SPREAD = 2.0  # residuals are so much larger where no source votes, and must not swamp the votes elsewhere
_REACH = 0.6
# Of the consensus where a source votes and where none does, the features, the names, and the supervised pool:
_SPREADS = np.array([0.3, 0.3, 0.2, 0.05, 0.15])
_TRUSTED, _USELESS, _CHANCE_USELESS = np.array([1.0, 1, 0, 0, 0]), np.array([0, 0, 0, 0, 1.0]), 0.1
_WEIGHED_ROWS = 300  # more would not change the variances


@dataclass(frozen=True)
class Terms:
    """What the process reads of some rows."""

    points: Array
    opinions: Array
    """The five opinions by rows by classes, each less the class shares."""
    indicators: "scipy.sparse.csr_array"
    vote_scale: Array

    @classmethod
    def of(cls, said: Opinions, by_labels: Array | None, shares: Array) -> "Terms":
        taught = np.zeros_like(said.proba) if by_labels is None else by_labels - shares
        agreed = said.proba - shares
        voted = agreed * (said.n_votes[:, None] > 0) if said.indicators.shape[1] else agreed
        tables = voted, agreed - voted, said.by_features - shares, said.by_names, taught
        opinions = np.array([each.T for each in tables]).mT
        return cls(said.rows.points, opinions, said.indicators, np.maximum(said.n_votes, 1)[:, None] ** -0.5)

    @property
    def spread(self) -> Array:
        return np.where(self.opinions[0].any(axis=1, keepdims=True), 1, _SILENT_SPREAD)

    def __getitem__(self, rows: Array) -> "Terms":
        return Terms(self.points[rows], self.opinions[:, rows], self.indicators[rows], self.vote_scale[rows])


@dataclass(frozen=True)
class Residuals:
    """Gives how far each row's probabilities lie from the consensus's class shares."""

    weights: Array
    """Of the opinions."""
    of_votes: Array
    of_consensus: Array
    intercepts: Array
    kernel: Kernel | None

    def __call__(self, terms: Terms) -> Array:
        found = np.tensordot(self.weights, terms.opinions.mT, 1).T
        if self.kernel is None:
            return found
        found += terms.vote_scale * (terms.indicators @ self.of_votes) + terms.opinions[0] @ self.of_consensus
        return found + terms.spread * (self.intercepts + self.kernel.scores(terms.points))


class Process:
    """The covariances among the labelled rows, from which any part of them gives `Residuals`."""

    def __init__(self, consensus: Consensus, terms: Terms, rows: Labelled) -> None:
        terms = terms[np.arange(min(len(rows), ANCHORS))]
        self._terms = replace(terms, opinions=terms.opinions / terms.spread)
        self._targets = (one_hot(rows.codes[:ANCHORS], rows.n_classes) - consensus.shares) / terms.spread
        self._noise, self._unit = 1 / (rows.weights[:ANCHORS] * (rows.n_classes - 1)), 2 / rows.n_classes
        votes = terms.indicators.multiply(terms.vote_scale).tocsr()
        self._votes = votes.multiply(consensus.panel.column_weights).tocsr()
        self._near = np.exp(-squared_distances(_REACH * terms.points, _REACH * terms.points))
        self._alike = (self._votes @ votes.T).toarray() + terms.opinions[0] @ terms.opinions[0].T
        self.variances: Array
        self.variances, self.useless = self._weighed() if len(rows) else (np.zeros(3), 0.0)

    def fit(self, kept: Array) -> Residuals:
        """From the labelled rows under this mask."""
        rows, terms, n_classes = np.flatnonzero(kept[:ANCHORS]), self._terms, self._targets.shape[1]
        if not len(rows):
            of_votes = np.zeros((self._votes.shape[1], n_classes))
            return Residuals(_TRUSTED, of_votes, np.zeros((n_classes, n_classes)), np.zeros(n_classes), None)
        (near, alike, noise), opinions = self.variances, terms.opinions[:, rows]
        factor = scipy.linalg.cho_factor(self._covariance(rows, near, alike) + np.diag(noise * self._noise[rows]))
        solved = np.array([scipy.linalg.cho_solve(factor, each) for each in (self._targets[rows], *opinions)])
        products, prior = np.einsum("ank,bnk->ab", opinions, solved), _TRUSTED + self.useless * (_USELESS - _TRUSTED)
        weights = np.linalg.solve(products[:, 1:] + np.diag(_SPREADS**-2), products[:, 0] + prior / _SPREADS**2)
        duals = self._unit * (solved[0] - np.tensordot(weights, solved[1:], 1))
        kernel = Kernel(np.full(terms.points.shape[1], _REACH), _REACH * terms.points[rows], near * duals)
        of_votes, of_consensus = alike * (self._votes[rows].T @ duals), alike * opinions[0].T @ duals
        return Residuals(weights, of_votes, of_consensus, _OF_CLASSES * duals.sum(axis=0), kernel)

    def _covariance(self, rows: Array, near: float, alike: float) -> Array:
        among = np.ix_(rows, rows)
        return self._unit * (near * self._near[among] + alike * self._alike[among] + _OF_CLASSES)

    def _weighed(self) -> tuple[Array, float]:
        """The posterior means of the logs of the three variances, and the probability that the guesses are useless."""
        rows = np.arange(min(len(self._targets), _WEIGHED_ROWS))
        opinions, scale = self._terms.opinions[:, rows], self._noise[rows, None] ** -0.5
        misses = self._targets[rows] - np.tensordot([_TRUSTED, _USELESS], opinions, 1)
        misses[1] = np.where(opinions[0].any(axis=1, keepdims=True), misses[1], misses[0])  # only a vote can tell
        tables, logs = scale * np.r_[misses, _SPREADS[:, None, None] * opinions], []
        for near, alike in product(_OF_FEATURES, _OF_VOTES):
            sizes, axes = scipy.linalg.eigh(scale * self._covariance(rows, near, alike) * scale.T, driver="evd")
            products = np.einsum("ank,bnk->nab", turned := axes.T @ tables, turned)
            for noise in _NOISES:
                sums = np.tensordot(1 / (sizes + noise), products, 1)
                inner = sums[2:, 2:] + np.eye(len(_SPREADS))
                misfits = np.diag(sums[:2, :2] - sums[:2, 2:] @ np.linalg.solve(inner, sums[2:, :2]))
                volume = (tables.shape[2] - 1) * np.log(sizes + noise).sum() + np.linalg.slogdet(inner)[1]
                logs.append(np.log([1 - _CHANCE_USELESS, _CHANCE_USELESS]) - (misfits + volume) / 2)
        posterior = softmax(logs)
        grid = np.log(list(product(_OF_FEATURES, _OF_VOTES, _NOISES)))
        return np.exp(posterior.sum(axis=1) @ grid), float(posterior[:, 1].sum())
