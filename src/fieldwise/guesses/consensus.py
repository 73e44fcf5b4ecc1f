"""What the sources, the classes' names and the features agree on, before any true label is looked at."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fieldwise.core.arrays import Array, normalise, one_hot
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

    @classmethod
    def learn(cls, training: Training, values: Array, usable: Array) -> tuple["Consensus", Basis, Array]:
        """From a sample of rows. Also returns their basis, and the rows in its order."""
        columns, n_classes = training.columns, len(training.classes)
        values = values[np.argsort(row_keys(values[:, (keyed := key_columns(values, columns.firsts))]))]
        panel = Panel.learn(columns, training.classes, values)
        encoding = Encoding.learn(values, columns.is_text, usable, find_vectors(columns, values, usable))
        counted = np.einsum("nsk,s->nk", one_hot(panel.said(values), n_classes), panel.weights)
        space = Space.learn(encoding, values, keyed, normalise(counted + 0.01))
        points = space.rows(values).points
        basis, names = Basis(points, encoding.first_of_vectors), _names(training, encoding, points)
        evidence = np.zeros((len(panel.column_weights), n_classes))

        def view(proba: Array) -> Array:
            return _log_ratios(basis.left_out(proba), proba.mean(axis=0))

        if len(panel.columns):
            model = fit_label_model(panel.votes(values), weights=panel.weights, view=view)
            proba, evidence[: model.evidence.size // n_classes] = model.proba, model.evidence.reshape(-1, n_classes)
        else:
            proba = softmax(by_names := _NAMES_WEIGHT * points @ names, axis=1)
            for _ in range(_SELF_TRAINING_ROUNDS):
                proba = softmax(by_names + _SELF_TRAINING_WEIGHT * view(proba), axis=1)
        return cls(panel, space, normalise(proba.sum(axis=0) + 0.1), evidence, names, basis.fit(proba)), basis, values

    def __call__(self, values: Array) -> Opinions:
        return self.opinions(values, rows := self.space.rows(values), self.features(rows))

    def opinions(self, values: Array, rows: Rows, regressed: Array) -> Opinions:
        """Tables of rows by classes are kept in columns, where sums over a few classes are quick."""
        (indicators, n_votes), by_names = self.panel.indicators(values), (self.names.T @ rows.points.T).T
        seen = _log_ratios(np.asfortranarray(regressed), self.shares)
        by_features = softmax(seen + np.log(self.shares), axis=1)
        if len(self.panel.columns):
            voted = np.asfortranarray(indicators @ self.evidence) / np.maximum(n_votes, 1)[:, None] ** _SHARED_ERRORS
            logits = voted + seen + np.log(self.shares)
        else:
            logits = _NAMES_WEIGHT * by_names + _SELF_TRAINING_WEIGHT * seen
        proba = (1 - _DOUBT) * softmax(logits, axis=1) + _DOUBT * self.shares
        return Opinions(rows, indicators, n_votes, proba, by_features, by_names)


def _log_ratios(deviations: Array, shares: Array) -> Array:
    return np.log((np.maximum(1 + deviations / (shares + 1e-9), 0) + _FLOOR) / (1 + _FLOOR))


def _names(training: Training, encoding: Encoding, points: Array) -> Array:
    blocks = [np.zeros((encoding.first_of_vectors, len(training.classes)))]
    for vector in encoding.vectors:
        found = name_directions(training, vector)
        blocks.append(np.zeros((len(vector.centre), len(training.classes))) if found is None else found.T)
    names = np.vstack(blocks)
    return names / ((points @ names).std() or 1)
