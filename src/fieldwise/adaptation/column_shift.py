"""Tell the columns that have drifted from those that only follow new class shares.

A column's mean in the field is its class means mixed in the field's shares, plus sampling noise, plus a drift that is
zero with some probability. EM fits the shares and those probabilities in turn, so the columns that held still say what
the shares are. Columns count as independent, discounted by how much they repeat each other.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fieldwise.adaptation.comparison import COMPARED_ROWS
from fieldwise.core.arrays import Array, normalise
from fieldwise.core.geometry import class_means
from fieldwise.features.encoding import Encoding
from fieldwise.frozen.experts.tabular import redundancy
from fieldwise.frozen.labelled import Labelled

_ROBUST_ROUNDS, _ROUNDS = 5, 6
_DRIFT_VARIANCE, _SPREAD_VARIANCE = 0.4, 0.1  # of a drifted column's standardised mean, and of the log of its spread
_MOSTLY_NEW, _ALL_NEW = 0.7, 0.97  # of the values that were expected to be repeats
_REPEATS = 20, 3


@dataclass(frozen=True)
class ColumnShift:
    shares: Array
    """The posterior mean of the field's class shares."""
    drifted: Array
    """For each number column, the probability that it has drifted."""
    rescaled: bool
    """Whether a column whose values repeat now has other values altogether."""
    features: dict[str, float]

    @classmethod
    def estimate(
        cls, encoding: Encoding, labelled: Labelled, known: Array, field: Array, points: Array, priors: Array | None
    ) -> "ColumnShift":
        """`known` and `points` are the encoded `labelled` rows and `field`."""
        moves, numbers = _Moves(labelled, known, points, len(encoding.numbers)), encoding.numbers
        values = _NewValues.of(labelled.values[:, numbers], field[:COMPARED_ROWS, numbers])
        change, drifted, errors = moves.explained(values.log_odds, priors)
        features = moves.features(change, drifted, errors) | values.features()
        if len(flags := errors[len(numbers) : len(numbers) + len(encoding.flag_columns)]):
            features["categories: move left"] = np.log(flags.mean() + 0.1)
        shares = normalise(np.maximum(labelled.shares + change, 0.03 * labelled.shares))
        return cls(shares, drifted[: len(numbers)], values.rescaled, features)


class _Moves:
    """How far each encoded column's mean has moved, and how it goes with the classes. The numbers come first."""

    def __init__(self, labelled: Labelled, known: Array, points: Array, n_numbers: int) -> None:
        self._usual, self._n_numbers, n_labels, n_classes = labelled.shares, n_numbers, *labelled.members.shape
        centre, total = labelled.weights @ known / n_labels, known.var(axis=0)
        means = class_means(known, labelled.members)
        between = self._usual @ (means - centre) ** 2
        within = np.maximum(total - between, 0) * n_labels / max(n_labels - n_classes, 1) + 0.1 * total + 1e-4
        # Empirical Bayes: class means that differ by chance would read noise as new shares.
        signal = np.maximum(between - within * (n_classes - 1) / n_labels, 0)
        signal = (3 * signal + signal.mean() * total / (total.mean() + 1e-9)) / 4 + 1e-9
        credible = signal / (signal + within / np.maximum(labelled.counts, 0.5)[:, None])
        self._effects, self._effect_noise = (means - centre) * credible, signal * (1 - credible)
        self._move, self._relevance = points.mean(axis=0) - centre, signal / within
        self._noise = within / n_labels + (total + points.var(axis=0) + 1e-4) / 2 / len(points)
        self._repeats = redundancy(known[:300] - means[labelled.codes[:300]])
        self._spreads = np.log((points.std(axis=0) + 0.05) / (total**0.5 + 0.05))[:n_numbers]
        self._spread_noise = 1 / n_labels + 1 / len(points) + (signal / (total + 1e-4))[:n_numbers] / 8 + 0.002

    def explained(self, log_odds: Array, priors: Array | None) -> tuple[Array, Array, Array]:
        """The change of the shares; each column's probability of a drift; and its squared error if it has none.

        `log_odds` are what else speaks for a drift of each number column.
        """
        log_odds = log_odds + _log_bayes_factor(self._spreads, self._spread_noise, _SPREAD_VARIANCE)
        log_odds = np.r_[log_odds, np.zeros(len(self._move) - self._n_numbers)]
        drifted, sizes = expit(log_odds), self._noise
        for _ in range(_ROBUST_ROUNDS):  # least absolute deviations first, or a few large drifts would carry EM off
            left = self._left(self._change(drifted, sizes, priors))
            sizes = np.maximum(self._noise, np.abs(left) * np.sqrt(self._noise) / 2)
        for _ in range(_ROUNDS):
            change, sizes = self._change(drifted, sizes, priors), self._noise
            left, variance = self._left(change), self._noise + change**2 @ self._effect_noise
            parts = np.split(drifted, [self._n_numbers])
            usually = np.concatenate([np.full(len(part), (part.sum() + 0.2) / (len(part) + 1)) for part in parts])
            drifted = expit(logit(usually) + _log_bayes_factor(left, variance, _DRIFT_VARIANCE) + log_odds)
        return change, drifted, left**2 / variance

    def features(self, change: Array, drifted: Array, errors: Array) -> dict[str, float]:
        relevance, numbers = normalise(self._relevance), slice(self._n_numbers)
        features = {
            "columns: move": np.log(np.mean(self._move**2 / self._noise) + 0.1),
            "columns: move left": np.log(errors.mean() + 0.1),
            "columns: median move left": np.log(np.median(errors) + 0.1),
            "columns: largest move left": np.log(errors.max() + 0.1),
            "columns: relevant move": np.log(relevance @ self._move**2 + 0.003),
            "columns: relevant move left": np.log(relevance @ self._left(change) ** 2 + 0.003),
            "columns: relevance drifted": relevance @ drifted,
            "columns: relevant ones": -np.log(relevance @ relevance),
            "columns: signal": np.log(self._relevance.sum() / self._repeats + 0.01),
            "columns: redundancy": np.log(self._repeats),
            "columns: relevance in numbers": relevance[numbers].sum(),
        }
        if not self._n_numbers:
            return features
        return features | {
            "numbers: drifted": drifted[numbers].mean(),
            "numbers: move left": np.log(errors[numbers].mean() + 0.1),
            "numbers: spread": self._spreads.mean(),
            "numbers: spread changed": np.log(np.mean(self._spreads**2 / self._spread_noise) + 0.1),
        }

    def _change(self, drifted: Array, variances: Array, priors: Array | None) -> Array:
        """The posterior mean, under a Gaussian prior with the covariance of a Dirichlet about the labelled shares."""
        usual = self._usual
        if priors is not None:
            return priors - usual
        precisions = (1 - drifted) / variances + drifted / (self._noise + _DRIFT_VARIANCE)
        prior = (np.diag(usual) - np.outer(usual, usual)) / (1 + len(usual))
        weighted = prior @ self._effects * (precisions / self._repeats)
        return np.linalg.solve(np.eye(len(usual)) + weighted @ self._effects.T, weighted @ self._move)

    def _left(self, change: Array) -> Array:
        return self._move - change @ self._effects


def _log_bayes_factor(found: Array, noise: Array, variance: float) -> Array:
    """For a Gaussian effect of this variance against none."""
    return 0.5 * (found**2 * (1 / noise - 1 / (noise + variance)) - np.log1p(variance / noise))


@dataclass(frozen=True)
class _NewValues:
    """Each has one figure for each number column."""

    repeated: Array
    """The labelled rows that share their value with another. By Good and Turing, as many field rows should."""
    new: Array
    """The share of those expected repeats that are new values, or NaN if few are expected."""
    outside: Array
    """The surplus share of values beyond the labelled range."""

    @classmethod
    def of(cls, labelled: Array, field: Array) -> "_NewValues":
        repeated, new, outside = np.zeros((3, field.shape[1])) + np.array([[0], [np.nan], [0]])
        for j, (before, after) in enumerate(zip(np.sort(labelled.T), field.T, strict=True)):
            before, after = before[~np.isnan(before)], after[~np.isnan(after)]
            if not len(before) or not len(after):
                continue
            outside[j] = max(np.mean((after < before[0]) | (after > before[-1])) - 2 / (len(before) + 1), 0)
            same = before[1:] == before[:-1]
            repeated[j] = np.count_nonzero(np.r_[same, False] | np.r_[False, same])
            if repeated[j] >= max(2, 0.15 * len(before)):
                seen = np.mean(before[before.searchsorted(after).clip(max=len(before) - 1)] == after)
                new[j] = max(1 - seen * len(before) / repeated[j], 0)
        return cls(repeated, new, outside)

    @property
    def log_odds(self) -> Array:
        """Of a drift."""
        return np.nan_to_num(6 * self.new - 1.5 + 4 * (self.new > _ALL_NEW))

    @property
    def rescaled(self) -> bool:
        """A few labelled rows may repeat by chance, and then only values that are all new are a sign."""
        many, some = (self.repeated >= count for count in _REPEATS)
        return bool(((self.new > _MOSTLY_NEW) & many | (self.new == 1) & some).any())

    def features(self) -> dict[str, float]:
        features = {}
        if len(self.outside):
            features["numbers: out of range"] = np.sqrt(self.outside.mean())
            features["numbers: most out of range"] = np.sqrt(self.outside.max())
        if len(new := self.new[~np.isnan(self.new)]):
            features |= {"numbers: new values": new.mean(), "numbers: most new values": new.max()}
        return features
