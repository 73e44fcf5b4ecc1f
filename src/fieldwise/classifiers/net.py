"""Levine and Khuon's three-layer back-propagation net."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from fieldwise.classifiers.supervised import labelled_rows
from fieldwise.core.arrays import Array, normalise, one_hot
from fieldwise.core.inputs.aliases import LabelsLike, TableLike
from fieldwise.core.inputs.rows import match_columns, read_values
from fieldwise.core.inputs.settings import require_choice, require_count
from fieldwise.core.kernels.compiled import kernel, map_blocks
from fieldwise.core.kernels.exponential import exp
from fieldwise.errors import InputError

_TRAININGS = ("all", "exact", "without_overlap")
_SETTLED = 100  # in a stream, the columns' scales stop changing after this many rows
_SATURATED = 30.0  # a unit with this input gives one, to twelve digits
_BLOCK_CELLS = 2**16


@dataclass(eq=False, repr=False)
class BackPropagationNet(ClassifierMixin, BaseEstimator):
    """One hidden layer of sigmoid units and one sigmoid output a class. The largest output decides.

    The net descends the squared error between its outputs and the class indicators, with momentum.

    Parameters
    ----------
    hidden : the number of hidden units.
    training : what the net learns.
        "all" descends on every row.
        "without_overlap" first drops the rows where classes overlap, so that the net learns only the data's bias.
        "exact" sets the weights directly, so that every training row gets its own label. It ignores `hidden` and
        spends two units on each undulation of the labels along the column, or along a random line if there are several.
    overlap : the (low, high) corners of the box that "without_overlap" empties. By default a row is dropped if it
        lies within the range of another class on every column.
    learning_rate, momentum, epochs : the descent's step, its memory, and the passes that `fit` makes.
    batch_size : the rows in a step. None means all of them.
    standardise : whether columns are centred and scaled first, which makes their units irrelevant.

    References
    ----------
    Levine and Khuon (1991), Performance measures for adaptive decisioning systems. MIT Lincoln Laboratory report 927.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]], [0, 0, 1, 0, 1, 1]
    >>> exact = BackPropagationNet(training="exact").fit(X, y)
    >>> exact.predict(X), exact.n_hidden_
    (array([0, 0, 1, 0, 1, 1]), 3)
    >>> BackPropagationNet(training="without_overlap").fit(X, y).predict(X)
    array([0, 0, 0, 1, 1, 1])
    """

    hidden: int = 16
    _: KW_ONLY
    training: str = "all"
    overlap: tuple[ArrayLike, ArrayLike] | None = None
    learning_rate: float = 0.5
    momentum: float = 0.9
    epochs: int = 500
    batch_size: int | None = None
    standardise: bool = True
    random_state: int | np.random.RandomState | None = 0

    def fit(self, X: TableLike, y: LabelsLike) -> Self:
        """Learn from the rows that have a label."""
        self._check_options()
        values, self.classes_, codes = labelled_rows(self, X, y)
        rng = check_random_state(self.random_state)
        self._scaler, self._settled = StandardScaler().fit(values), True
        if self.training == "exact":
            self._start(*_exact_layers(self._inputs(values), codes, len(self.classes_), rng))
            return self
        self._start(*self._random_layers(rng))
        rows = np.arange(len(codes)) if self.batch_size is None else rng.permutation(len(codes))
        if self.training == "without_overlap":
            rows = rows[~_overlapping(values, codes, self.overlap)[rows]]
            if not len(rows):
                raise InputError('Every row lies where the classes overlap. Use training="all".')
        return self._train(values[rows], codes[rows], self.epochs)

    def partial_fit(self, X: TableLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Make one pass over all these rows, in order, from the present weights. The first call needs `classes`."""
        self._check_options()
        first = not hasattr(self, "classes_")
        if first and classes is None:
            raise InputError("Pass classes on the first call to partial_fit.")
        values, labels = validate_data(self, match_columns(self, X), y, dtype=np.float64, reset=first)
        known = np.unique(classes) if first and classes is not None else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise InputError(f"The classes differ from those that the net was given first, {known.tolist()}.")
        if not np.isin(labels, known).all():
            raise InputError(f"The labels are not all among the net's classes, {known.tolist()}.")
        if first:
            check_classification_targets(labels)
            self.classes_, self._scaler, self._settled = known, StandardScaler(), False
        if not self._settled:
            self._settled = bool(self._scaler.partial_fit(values).n_samples_seen_ >= _SETTLED)
        if first:
            self._start(*self._random_layers(check_random_state(self.random_state)))
        return self._train(values, np.searchsorted(known, labels), 1)

    def predict_proba(self, X: TableLike) -> Array:
        """The outputs, scaled to sum to one."""
        inputs = self._inputs(np.asarray(read_values(self, X), dtype=np.float64))
        layers = self.hidden_weights_, self.output_weights_

        def outputs(rows: slice) -> Array:
            units = inputs[rows].T
            for weights in layers:
                units = _squashed(np.dot(weights[1:].T, units) + weights[0][:, None])
            return normalise(units.T)

        return np.concatenate(map_blocks(outputs, len(inputs), max(_BLOCK_CELLS // max(self.n_hidden_, 1), 64)))

    def predict(self, X: TableLike) -> Array:
        decided = self.predict_proba(X).argmax(axis=1)
        return self.classes_[decided]

    def _check_options(self) -> None:
        require_choice("training", self.training, _TRAININGS)
        require_count("hidden", self.hidden)
        require_count("epochs", self.epochs)
        require_count("batch_size", self.batch_size, optional=True)
        numbers = isinstance(self.learning_rate, Real) and isinstance(self.momentum, Real)
        if not (numbers and 0 < self.learning_rate < np.inf and 0 <= self.momentum < 1):
            raise InputError("learning_rate must be above zero, and momentum at least zero and below one.")

    def _varying(self) -> Array:
        """The scaler gives a constant column a scale of one, whatever rounding left of its variance."""
        return np.isclose(self._scaler.scale_**2, self._scaler.var_, atol=0)

    def _inputs(self, X: Array) -> Array:
        return (X - self._scaler.mean_) / self._scaler.scale_ * self._varying() if self.standardise else X

    def _random_layers(self, rng: np.random.RandomState) -> tuple[Array, Array]:
        """Outputs start alike and constant columns draw last, so neither class names nor such columns matter."""
        drawn = rng.uniform(-0.5, 0.5, (self.n_features_in_ + 1, self.hidden))
        turn = np.argsort(np.argsort(~np.r_[True, self._varying()], kind="stable"))
        return drawn[turn], np.zeros((self.hidden + 1, len(self.classes_)))

    def _start(self, hidden: Array, output: Array) -> None:
        """Each layer has a column a unit. Its first row is the bias, which is minus the paper's threshold theta."""
        self.hidden_weights_, self.output_weights_, self.n_hidden_ = hidden, output, hidden.shape[1]
        self._velocities = np.zeros_like(hidden), np.zeros_like(output)

    def _train(self, X: Array, codes: Array, epochs: int) -> Self:
        hidden, output = np.array(self.hidden_weights_), np.array(self.output_weights_)
        velocities = np.array(self._velocities[0]), np.array(self._velocities[1])
        inputs, targets = np.column_stack([np.ones(len(X)), self._inputs(X)]), one_hot(codes, len(self.classes_))
        steps = float(self.learning_rate), float(self.momentum), int(epochs), int(self.batch_size or len(X))
        _descend(np.ascontiguousarray(inputs), targets, hidden, output, velocities[0], velocities[1], *steps)
        self.hidden_weights_, self.output_weights_, self._velocities = hidden, output, velocities
        return self


def _overlapping(X: Array, codes: Array, box: Any) -> Array:
    def inside(low: Any, high: Any) -> Array:
        return np.asarray((np.greater_equal(X, low) & np.less_equal(X, high)).all(axis=1))

    if box is not None:
        return inside(*box)
    return np.sum([inside(X[codes == k].min(axis=0), X[codes == k].max(axis=0)) for k in np.unique(codes)], axis=0) > 1


def _exact_layers(inputs: Array, codes: Array, n_classes: int, rng: np.random.RandomState) -> tuple[Array, Array]:
    """One steep unit halfway between each two neighbours whose labels differ. Equal rows take their commonest label."""
    direction = rng.uniform(0.5, 1.5, inputs.shape[1])
    places, inverse = np.unique((inputs * direction).sum(axis=1), return_inverse=True)
    votes = np.zeros((len(places), n_classes))
    np.add.at(votes, (inverse, codes), 1)
    levels = _SATURATED * (one_hot(votes.argmax(axis=1), n_classes) - 0.5)
    changes = np.flatnonzero(np.diff(levels, axis=0).any(axis=1))
    left, right = places[changes], places[changes + 1]
    steepness = 2 * _SATURATED / (right - left)
    hidden = np.vstack([-steepness * (left + right) / 2, np.outer(direction, steepness)])
    return hidden, np.vstack([levels[0], levels[changes + 1] - levels[changes]])


@kernel
def _descend(
    inputs: Array,
    targets: Array,
    hidden: Array,
    output: Array,
    hidden_velocity: Array,
    output_velocity: Array,
    rate: float,
    momentum: float,
    epochs: int,
    batch: int,
) -> None:
    """Descend half the squared error, averaged over each batch. The inputs' first column is all ones."""
    for _ in range(epochs):
        for start in range(0, len(inputs), batch):
            rows, wanted = inputs[start : start + batch], targets[start : start + batch]
            units = np.ones((len(rows), len(output)))
            sums = _squashed(rows @ hidden)
            for row in range(len(rows)):
                for unit in range(sums.shape[1]):
                    units[row, unit + 1] = sums[row, unit]
            errors = _squashed(units @ output)
            for row in range(len(rows)):
                for k in range(errors.shape[1]):
                    out = errors[row, k]
                    errors[row, k] = (out - wanted[row, k]) * out * (1 - out) * rate / len(rows)
            blame = errors @ output[1:].T
            for row in range(len(rows)):
                for unit in range(blame.shape[1]):
                    blame[row, unit] *= units[row, unit + 1] * (1 - units[row, unit + 1])
            _step(output, output_velocity, units.T @ errors, momentum)
            _step(hidden, hidden_velocity, rows.T @ blame, momentum)


@kernel
def _squashed(sums: Array) -> Array:
    """The logistic function, in place."""
    cells = sums.reshape(-1)
    for at in range(len(cells)):
        cells[at] = 1 / (1 + exp(min(-cells[at], 690.0)))
    return sums


@kernel
def _step(weights: Array, velocity: Array, slope: Array, momentum: float) -> None:
    for i in range(weights.shape[0]):
        for j in range(weights.shape[1]):
            velocity[i, j] = momentum * velocity[i, j] - slope[i, j]
            weights[i, j] += velocity[i, j]
