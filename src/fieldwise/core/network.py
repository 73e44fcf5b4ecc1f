"""A small network that learns to imitate a classifier's probabilities: model compression, or distillation.

Its activation is smooth, so that the last digits of the examples, which may depend on the number of threads, move the
last digits of the weights only. With rectifiers, training would enlarge them a thousand times. Rows pass through it in
strips, as in `kernels/sums.py`, so that each gets the same result in any company.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import kernel, one_thread
from fieldwise.core.kernels.sums import TERMS, WIDTH, add_product, aligned

WORTH_IMITATING = 400_000
"""From so many rows, training a network takes less time than it saves."""
TESTED = 5000
"""So many rows are kept from it, to see how well it imitates."""
AT_ONCE = 16 * WIDTH

_UPDATES, _RATE, _WARM_UP = 800, 0.03, 30
_NEVER = -1e4

Accepted = TypeVar("Accepted")


def distil(
    inputs: Array,
    proba: Array,
    widths: Sequence[int],
    seed: int,
    accept: Callable[["Network", Array, Array], Accepted | None],
) -> Accepted | None:
    """Train a network of each width in turn on a teacher's probabilities, until `accept` makes a student of one.

    The first rows must be a random sample of the field. They are held out, and `accept` gets them with their
    probabilities. Gives None if it accepts no network.
    """
    for width in widths:
        network = Network.fit(inputs[TESTED:], proba[TESTED:], width, seed)
        if (student := accept(network, inputs[:TESTED], proba[:TESTED])) is not None:
            return student
    return None


def accuracy_lost(teacher: Array, decided: Array) -> Array:
    """What each row loses by this decision, if the teacher's probabilities, rows by classes, are true."""
    return teacher.max(axis=1) - teacher[np.arange(len(teacher)), decided]


@dataclass(frozen=True)
class Layer:
    weights: Array
    """Outputs by inputs, which are filled up as a strip's are."""
    biases: Array

    @classmethod
    def of(cls, weights: Array, biases: Array) -> "Layer":
        filled = np.pad(weights, [(0, 0), (0, -weights.shape[1] % TERMS)])
        return cls(np.ascontiguousarray(filled, np.float32), biases.astype(np.float32))

    def __call__(self, strips: Array, *, hidden: bool = False) -> Array:
        if strips.shape[1] % TERMS or self.weights.shape != (len(self.biases), strips.shape[1]):
            raise ValueError("The layer is for other inputs.")
        outputs = aligned(len(strips), len(self.biases), WIDTH)
        _apply(self.weights, self.biases, hidden, strips, outputs)
        return outputs


@dataclass(frozen=True)
class Network:
    """A perceptron with two hidden layers, in single precision."""

    centre: Array
    layers: tuple[Layer, ...]

    @classmethod
    def fit(
        cls, points: Array, proba: Array, width: int, seed: int, updates: int = _UPDATES, rate: float = _RATE
    ) -> "Network":
        """From rows by columns, and rows by classes. A class whose probability is always zero keeps that."""
        centre = points.mean(axis=0).astype(np.float32)
        with one_thread():
            whitening = np.pad(_whitening(points), [(0, 0), (0, -len(centre) % TERMS)])
            inputs = ((points - centre) @ whitening).astype(np.float32)
            rng = np.random.default_rng(seed)
            first, middle, last = _train(inputs, proba.astype(np.float32), width, rng, updates, rate)
        first = Layer.of(first.weights @ whitening.T, first.biases)
        return cls(centre, (first, middle, Layer.of(last.weights, np.where(proba.any(axis=0), last.biases, _NEVER))))

    def __call__(self, columns: Array) -> Array:
        """From columns by rows to probabilities: classes by rows."""
        return by_strips(self.of_strips, columns, self.centre)

    def of_strips(self, strips: Array) -> Array:
        return _forward(self.layers, strips)[-1]


def by_strips(function: Callable[[Array], Array], columns: Array, centre: Array) -> Array:
    """Apply a function of strips by columns by rows. It gets the rows less the centre, filled up with zeros."""
    results: list[Array] = []
    for start in range(0, columns.shape[1], AT_ONCE):
        some = columns[:, start : start + AT_ONCE] - centre[:, None]
        whole, rest = divmod(some.shape[1], WIDTH)
        strips = aligned(whole + (rest > 0), len(some) + -len(some) % TERMS, WIDTH)
        strips[:whole, : len(some)] = some[:, : whole * WIDTH].reshape(len(some), whole, WIDTH).swapaxes(0, 1)
        strips[whole:, : len(some), :rest] = some[:, whole * WIDTH :]
        results.extend(function(strips))
    return np.concatenate(results, axis=1)[:, : columns.shape[1]]


def _forward(layers: tuple[Layer, ...], strips: Array) -> list[Array]:
    """The inputs, each hidden layer's outputs, and last the probabilities."""
    values = [strips]
    for layer in layers[:-1]:
        values.append(layer(values[-1], hidden=True))
    odds = layers[-1](values[-1])
    odds -= odds.max(axis=1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return [*values, odds]


@kernel
def _apply(weights: Array, biases: Array, hidden: bool, strips: Array, outputs: Array) -> None:
    """A hidden layer ends in squareplus, a smooth rectifier, which is moved here to pass through zero."""
    one, half = np.float32(1), np.float32(0.5)
    for number in range(len(strips)):
        totals = outputs[number]
        add_product(weights, strips[number], WIDTH, totals)
        for unit in range(len(biases)):
            bias = biases[unit]
            for row in range(WIDTH):
                total = totals[unit, row] + bias
                totals[unit, row] = half * (total + np.sqrt(total * total + one) - one) if hidden else total


def _train(
    inputs: Array, proba: Array, width: int, rng: np.random.Generator, updates: int, rate: float
) -> tuple[Layer, ...]:
    """Adam on the cross-entropy of one strip at a time, with a rate that rises briefly and then falls to zero."""
    shapes = list(pairwise([inputs.shape[1], width, width, proba.shape[1]]))
    flat, gradient, mean, square = np.zeros((4, sum((n_in + 1) * n_out for n_in, n_out in shapes)), np.float32)
    layers, slopes = _views(flat, shapes), _views(gradient, shapes)
    for layer in layers:
        layer.weights[:] = rng.normal(size=layer.weights.shape) * (2 * layer.weights.shape[1]) ** -0.5
    for step, batch in enumerate(rng.integers(len(inputs), size=(updates, WIDTH)), 1):
        *values, said = (strips[0] for strips in _forward(layers, inputs[batch].T[None].copy()))
        error = said - proba[batch].T
        for depth in reversed(range(len(layers))):
            slopes[depth].weights[:], slopes[depth].biases[:] = error @ values[depth].T, error.sum(axis=1)
            if depth:
                rise = np.square(2 * values[depth] + 1)
                error = (layers[depth].weights.T @ error) * (rise / (rise + 1))
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        flat -= rate * min(step / _WARM_UP, 1 - step / updates) * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-3)
    return layers


def _views(flat: Array, shapes: list[tuple[int, int]]) -> tuple[Layer, ...]:
    parts = iter(np.split(flat, np.cumsum([size for n_in, n_out in shapes for size in (n_out * n_in, n_out)])))
    return tuple(Layer(next(parts).reshape(n_out, n_in), next(parts)) for n_in, n_out in shapes)


def _whitening(points: Array) -> Array:
    """Columns may be too alike for gradient steps. This matrix parts them, and does not hang on the choice of axes."""
    spread = points.std(axis=0, dtype=np.float64)
    scale = np.where(spread > 0, np.maximum(spread, 0.05 * np.ptp(points, axis=0)), np.inf)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((points / scale).T)))
    return (axes / np.sqrt(variances + 0.03)) @ axes.T / scale[:, None]
