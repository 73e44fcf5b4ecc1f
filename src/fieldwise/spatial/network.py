"""A small network that imitates a classifier on one scene, many times faster: model compression, or distillation."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from fieldwise.core.arrays import Array

Proba = Callable[[Array], Array]
"""From features by pixels to classes by pixels."""

_WIDTHS = (32, 96)  # of two hidden layers, as they are tried
_BATCH, _UPDATES, _RATES = 256, 1000, (1e-2, 1e-3)
_TESTED = 5000
_MOST_LOSS = 0.003  # of accuracy, by the classifier's own probabilities
_BLOCK = 2048  # pixels, whose hidden values fit the cache


@dataclass(frozen=True)
class Network:
    """A regression on the roots of the probabilities. Pixels beyond those that it learned from go to the `teacher`."""

    teacher: Proba
    weights: list[Array]
    biases: list[Array]
    centre: Array
    low: Array
    high: Array

    @classmethod
    def fit(cls, teacher: Proba, values: Array, proba: Array, width: int, seed: int) -> "Network":
        """From pixels by features, and by classes."""
        centre, scale = values.mean(axis=0), values.std(axis=0) + 1e-30
        spreads, axes = np.linalg.eigh(np.atleast_2d(np.cov(((values - centre) / scale).T)))
        whitening = axes / np.sqrt(spreads + 0.01) / scale[:, None]  # bands are too alike for gradient steps
        points, roots = (
            ((values - centre) @ whitening).astype(np.float32),
            np.sqrt(proba, dtype=np.float32),
        )
        epochs = max(_UPDATES * _BATCH // len(values), 1)
        net = MLPRegressor(
            hidden_layer_sizes=(width, width),
            alpha=0,
            batch_size=min(_BATCH, len(values)),
            max_iter=epochs,
            tol=0,
            warm_start=True,
            random_state=seed,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for rate in _RATES:
                net.set_params(learning_rate_init=rate).fit(points, roots)
        weights = [np.array(each.T, np.float32, order="C") for each in (whitening @ net.coefs_[0], *net.coefs_[1:])]
        columns = (each[:, None].astype(np.float32) for each in (centre, values.min(axis=0), values.max(axis=0)))
        return cls(teacher, weights, [each[:, None] for each in net.intercepts_], *columns)

    def __call__(self, layers: Array) -> Array:
        roots = np.empty((len(self.biases[-1]), layers.shape[1]), np.float32)
        for start in range(0, layers.shape[1], _BLOCK):
            values = layers[:, start : start + _BLOCK] - self.centre
            for weights, biases in zip(self.weights, self.biases, strict=True):
                values = weights @ values
                values += biases
                np.maximum(values, 0, out=values)
            roots[:, start : start + _BLOCK] = values
        proba = roots * roots + np.float32(1e-6)
        proba /= proba.sum(axis=0)
        if (strange := ((layers < self.low) | (layers > self.high)).any(axis=0)).any():
            proba[:, strange] = self.teacher(layers[:, strange])
        return proba


def faster(teacher: Proba, sample: Array, labelled: Array, seed: int) -> Proba:
    """A network, if it decides sampled pixels that it has not seen about as well as the teacher. Otherwise that.

    The labelled pixels show it classes that are too rare for the sample.
    """
    if len(sample) < 2 * _TESTED:
        return teacher
    values = np.vstack([sample, labelled])
    (tested, others), (expected, proba) = (np.split(each, [_TESTED]) for each in (values, teacher(values.T).T))
    for width in _WIDTHS:
        network = Network.fit(teacher, others, proba, width, seed)
        decided = network(tested.T.astype(np.float32)).argmax(axis=0)
        if np.mean(expected.max(axis=1) - expected[np.arange(_TESTED), decided]) <= _MOST_LOSS:
            return network
    return teacher
