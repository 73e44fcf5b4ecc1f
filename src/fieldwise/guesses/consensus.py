"""What the sources, the classes' names and the features agree on, before any true label is looked at."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fieldwise.core.arrays import Array, normalise
from fieldwise.core.keys import row_keys
from fieldwise.estimation.label_model import fit_label_model
from fieldwise.features.encoding import Encoding
from fieldwise.features.vectors import find_vectors
from fieldwise.frozen.experts.class_names import name_directions
from fieldwise.frozen.training import Training
from fieldwise.guesses.panel import Panel, Sparse
from fieldwise.guesses.regression import Basis, Regression, Rows, Space, key_columns

_SHARED_ERRORS = 0.25  # n votes are worth n ** (1 - this) independent ones
_DOUBT = 0.2  # how much of the consensus is given back to the class shares
_FLOOR = 0.5  # times a class's share, so that the features never veto it
_SHARPNESSES, _SLIPS = np.array([1, 1.5, 2, 3, 4, 6, 9]), np.linspace(0.02, 0.72, 15)
_LEAST_GAIN = 0.005  # in the log likelihood of a vote, over that with hardly any slips
# With names alone, they only start the self-training, in which the clusters of the field count far more.
_NAMES_WEIGHT, _SELF_TRAINING_WEIGHT, _SELF_TRAINING_ROUNDS = 0.5, 3.0, 20


@dataclass(frozen=True)
class Opinions:
    """All that is said of some rows before the true labels correct it."""

    rows: Rows
    indicators: Sparse
    n_votes: Array
    proba: Array
    by_features: Array
    by_names: Array
    """Each row's likeness to each name, in standard deviations."""


@dataclass(frozen=True)
class Consensus:
    panel: Panel
    space: Space
    shares: Array
    evidence: Array
    """For each of the panel's indicators, the log of the factor by which it changes each class's odds."""
    names: Array
    """From a point to its likeness to each name."""
    features: Regression
    sharpness: float
    """The weight of their evidence."""

    @classmethod
    def learn(cls, training: Training, values: Array, usable: Array) -> tuple["Consensus", Basis, Array]:
        """From a sample of rows. Also returns their basis, and the rows in its order."""
        columns, n_classes = training.columns, len(training.classes)
        values = values[np.argsort(row_keys(values[:, (keyed := key_columns(values, columns.firsts))]))]
        panel = Panel.learn(columns, training.classes, values)
        encoding = Encoding.learn(values, columns.is_text, usable, find_vectors(columns, values, usable))
        votes = panel.votes(values)
        counted = votes.tally(panel.weights)
        space = Space.learn(encoding, values, keyed, normalise(counted + 0.01))
        points = space.rows(values).points
        basis, names = Basis(points, encoding.first_of_vectors), _names(training, encoding, points)
        evidence = np.zeros((len(panel.column_weights), n_classes))

        def seen(proba: Array) -> Array:
            return _log_ratios(basis.left_out(proba), proba.mean(axis=0))

        if len(panel.columns):
            is_lone = len(np.unique(panel.original)) == 1 and counted.any()
            sharpness = _sharpness(seen(normalise(counted + 1e-6)), counted) if is_lone else 1.0
            model = fit_label_model(votes, weights=panel.weights, view=lambda p: sharpness * seen(p))
            proba, evidence[: model.evidence.size // n_classes] = model.proba, model.evidence.reshape(-1, n_classes)
        else:
            proba, sharpness = softmax(by_names := _NAMES_WEIGHT * points @ names, axis=1), _SELF_TRAINING_WEIGHT
            for _ in range(_SELF_TRAINING_ROUNDS):
                proba = softmax(by_names + sharpness * seen(proba), axis=1)
        shares = normalise(proba.sum(axis=0) + 0.1)
        return cls(panel, space, shares, evidence, names, basis.fit(proba), sharpness), basis, values

    def __call__(self, values: Array) -> Opinions:
        return self.opinions(values, rows := self.space.rows(values), self.features(rows))

    def opinions(self, values: Array, rows: Rows, regressed: Array) -> Opinions:
        """Tables of rows by classes are kept in columns, where sums over a few classes are quick."""
        (indicators, n_votes), by_names = self.panel.indicators(values), (self.names.T @ rows.points.T).T
        seen = _log_ratios(np.asfortranarray(regressed), self.shares)
        by_features = softmax(seen + np.log(self.shares), axis=1)
        if len(self.panel.columns):
            voted = np.asfortranarray(indicators @ self.evidence) / np.maximum(n_votes, 1)[:, None] ** _SHARED_ERRORS
            logits = voted + self.sharpness * seen + np.log(self.shares)
        else:
            logits = _NAMES_WEIGHT * by_names + self.sharpness * seen
        proba = (1 - _DOUBT) * softmax(logits, axis=1) + _DOUBT * self.shares
        return Opinions(rows, indicators, n_votes, proba, by_features, by_names)


def _log_ratios(deviations: Array, shares: Array) -> Array:
    return np.log((np.maximum(1 + deviations / (shares + 1e-9), 0) + _FLOOR) / (1 + _FLOOR))


def _sharpness(seen: Array, votes: Array) -> float:
    """How far the features may overrule a source that no other checks.

    If it disagrees with them about as often where they are sure as elsewhere, its errors are slips at random, and the
    features know better. So the likelihood of its votes is taken over their weight and a rate of slips.
    """
    voted, shares = votes.any(axis=1), normalise(votes.sum(axis=0) + 1)
    said, seen = votes[voted].argmax(axis=1), seen[voted]
    own = np.array([softmax(each * seen + np.log(shares), axis=1)[np.arange(len(said)), said] for each in _SHARPNESSES])
    fits = np.log((1 - _SLIPS[:, None, None]) * own + _SLIPS[:, None, None] * shares[said] + 1e-9).sum(axis=2)
    is_plain = fits.max() - fits[0].max() > max(_LEAST_GAIN * len(said), 3)
    return float(_SHARPNESSES[fits.max(axis=0).argmax()]) if is_plain else 1.0


def _names(training: Training, encoding: Encoding, points: Array) -> Array:
    blocks = [np.zeros((encoding.first_of_vectors, len(training.classes)))]
    for vector in encoding.vectors:
        found = name_directions(training, vector)
        blocks.append(np.zeros((len(vector.centre), len(training.classes))) if found is None else found.T)
    names = np.vstack(blocks)
    return names / ((points @ names).std() or 1)
