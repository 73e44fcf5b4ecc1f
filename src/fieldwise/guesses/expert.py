"""The classifier that guesses and true labels teach together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, softmax

from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.derived import Caching
from fieldwise.core.keys import positions_among, row_keys
from fieldwise.frozen.effects import Effects, Inputs
from fieldwise.frozen.experts import Expert, Reads
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.out_of_fold import held_out_everywhere
from fieldwise.frozen.pool import Frozen, pooled_scores
from fieldwise.frozen.training import Training
from fieldwise.frozen.weights import log_prior
from fieldwise.guesses.consensus import Consensus, Opinions
from fieldwise.guesses.regression import Basis, Regression
from fieldwise.guesses.residuals import Process, Residuals, Terms

_SELF_TAUGHT = np.linspace(0, 0.75, 4)  # the weights that the regression on the corrected labels may have
_SOFTNESS = 0.1  # over the number of classes: how gently a score near zero becomes a probability
_POWER_SPREAD = 0.3  # of its log


@dataclass(frozen=True)
class Supervised:
    """The usual pool of experts, fitted to the true labels alone."""

    effects: tuple[Effects, ...]
    experts: tuple[Expert, ...]
    weights: Array
    intercepts: Array


@dataclass(frozen=True)
class GuessExpert(Caching):
    """The consensus, as the true labels correct it, and a regression on all the labels that result."""

    consensus: Consensus
    supervised: Supervised | None
    residuals: Residuals
    self_taught: Regression
    weight: float
    """Of that regression."""
    shares: Array
    silent: float
    """The share of rows on which no source votes. If it is small, `residuals` know little of such rows."""
    powers: Array
    """They calibrate the probabilities of rows with a vote, and of the others."""

    reads, knows_shares = Reads.VALUES, True

    def scores(self, values: Array) -> Array:
        rows = self.consensus.space.rows(values)
        first, again = np.hsplit(np.asfortranarray(self._regressions(rows)), 2)
        said = self.consensus.opinions(values, rows, first)
        return self.scores_of(said, self.terms(values, said), again)

    def scores_of(self, said: Opinions, terms: Terms, again: Array) -> Array:
        """`again` is what the regression on the corrected labels says."""
        powers = self.powers[(said.n_votes == 0).astype(np.intp), None]
        return powers * np.log(_positive(self.corrected(said, terms, again) + self.weight * again))

    def terms(self, values: Array, said: Opinions) -> Terms:
        by_labels, pool = None, self.supervised
        if pool is not None:
            inputs = Inputs(self.consensus.space.encoding, pool.effects)
            scores = pooled_scores(inputs, pool.experts, pool.weights, values, len(self.shares))
            by_labels = softmax(scores + pool.intercepts, axis=1)
        return Terms.of(said, by_labels, self.consensus.shares)

    def corrected(self, said: Opinions, terms: Terms, again: Array) -> Array:
        found, silent = self.consensus.shares + self.residuals(terms), np.flatnonzero(said.n_votes == 0)
        found[silent] += (1 - self.silent) * (self.shares + again[silent] - found[silent])
        return found

    @cached_property
    def _regressions(self) -> Regression:
        return self.consensus.features.beside(self.self_taught)


@dataclass(frozen=True)
class Study:
    """What does not depend on the true labels, and so serves every round of answers."""

    consensus: Consensus
    basis: Basis
    values: Array

    @cached_property
    def said(self) -> Opinions:
        return self.consensus(self.values)


@dataclass(frozen=True)
class Lesson:
    """An expert, and what was seen while it learned."""

    expert: GuessExpert
    proba: Array
    """For the study's rows, without their own true labels if they have any."""
    held_out: Array
    """For each true label, the probabilities from an expert that had not seen its fold."""
    useless: float
    """The probability that the guesses are of no use."""

    @classmethod
    def learn(cls, study: Study, training: Training, usable: Array) -> "Lesson":
        consensus, rows = study.consensus, training.rows
        supervised, by_labels = _supervised(training, usable, consensus)
        silent = float(np.mean(study.said.n_votes == 0))
        known = consensus(rows.values if len(rows) else study.values[:1])
        known_terms = Terms.of(known, by_labels, consensus.shares)
        process = Process(consensus, known_terms, rows)
        parts = process.fit(np.zeros(0, bool)), consensus.features, 0.0, consensus.shares, silent, np.ones(2)
        first = GuessExpert(consensus, supervised, *parts)
        terms, sampled = first.terms(study.values, study.said), known.rows.sampled[: len(rows)]
        if by_labels is not None:  # the pool knows its own rows by heart
            terms.opinions[-1, sampled[sampled >= 0]] = known_terms.opinions[-1, sampled >= 0]

        def taught(kept: Array) -> GuessExpert:
            residuals, told = process.fit(kept), kept & (sampled >= 0)
            labels = normalise(_positive(consensus.shares + residuals(terms)) ** 2)
            labels[sampled[told]] = one_hot(rows.codes[told], rows.n_classes)
            return replace(first, residuals=residuals, self_taught=study.basis.fit(labels), shares=labels.mean(axis=0))

        found = np.zeros((2, 2, len(rows), rows.n_classes))  # with the votes and without, each in its two parts
        for fold in np.unique(rows.folds):
            expert, held = taught(rows.folds != fold), rows.folds == fold
            again = expert.self_taught(known.rows)
            for own, said in zip(found, (known, replace(known, n_votes=0 * known.n_votes)), strict=True):
                own[:, held] = expert.corrected(said, known_terms, again)[held], again[held]
        voted = known.n_votes[: len(rows), None] > 0
        weight, power = _calibration(found[0], _SELF_TAUGHT, rows.members * (voted | (silent == 1)))
        powers = np.array([power, _calibration(found[1], np.array([weight]), rows.members)[1]])
        logs = np.log(_positive(found[0, 0] + weight * found[0, 1]))
        held_out = softmax(np.where(voted, power, powers[1]) * logs, axis=1)
        expert = replace(taught(np.ones(len(rows), bool)), weight=weight, powers=powers)
        proba = softmax(expert.scores_of(study.said, terms, expert.self_taught(study.said.rows)), axis=1)
        proba[sampled[sampled >= 0]] = held_out[sampled >= 0]
        return cls(expert, proba, held_out, process.useless)


def held_out_at(values: Array, rows: Labelled, held_out: Array) -> tuple[Array, Array]:
    """Which of these values are those of labelled rows, and the held-out probabilities of those."""
    keys, labelled = row_keys(values), row_keys(rows.values)
    return (found := np.isin(keys, labelled)), held_out[positions_among(keys[found], labelled)]


def _supervised(training: Training, usable: Array, consensus: Consensus) -> tuple[Supervised | None, Array | None]:
    """With its held-out probabilities."""
    encoding = consensus.space.encoding
    if np.count_nonzero(np.bincount(training.rows.codes) > 1) < 2 or not len(encoding.used):
        return None, None
    pool = Frozen.fit(training, usable, encoding)
    intercepts = pool.prior_weight * log_prior(pool.shares)
    return Supervised(pool.effects, pool.experts, pool.weights, intercepts), held_out_everywhere(pool)


def _positive(scores: Array) -> Array:
    """A smooth maximum with zero."""
    return (scores + np.sqrt(scores**2 + (_SOFTNESS / scores.shape[1]) ** 2 * 4)) / 2


def _calibration(parts: Array, weights: Array, members: Array) -> tuple[float, float]:
    """The posterior means of the second part's weight, and of the power for temperature scaling."""
    grid, logs = np.linspace(-1, 1.5, 21), [np.log(_positive(parts[0] + weight * parts[1])) for weight in weights]
    fits = [[np.vdot(members, log_softmax(np.exp(each) * own, axis=1)) for each in grid] for own in logs]
    posterior = softmax(fits - (grid / _POWER_SPREAD) ** 2 / 2)
    return float(posterior.sum(axis=1) @ weights), float(np.exp(posterior.sum(axis=0) @ grid))
