"""Train a classifier on many training sets, and see what it does on average."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import Classifier, SharesLike
from fieldwise.errors import InputError
from fieldwise.theory.problem import Problem
from fieldwise.theory.results import Performance, matrix_text
from fieldwise.theory.sources import Distributions

_BLOCK_ROWS = 64_000  # sets are drawn together, about this many rows at a time


@dataclass(frozen=True)
class Ensemble(Performance):
    """The mean performance over training sets. `standard_error` is that of the mean, and `spread` that of one set."""

    sets: Array = field(repr=False)
    """Each trained system's P(decided | true)."""

    @property
    def spread(self) -> Array:
        """The standard deviation between sets of each cell of `conditional`, test noise included."""
        return self.sets.std(axis=0, ddof=1)

    def __str__(self) -> str:
        table = matrix_text(self.classes, self.conditional, self.spread)
        return f"{table}\nerror {self.error:.4f}; mean +- spread of {len(self.sets)} training sets"


@dataclass(frozen=True)
class Sets:
    """Some training sets, each with its own test set. All have the same labels, as positions in the classes."""

    training: Array
    labels: Array
    test: Array
    truth: Array
    seeds: Array


def apportion(total: int, shares: Array) -> Array:
    """Whole numbers in these shares that sum to `total`, by largest remainder."""
    counts = np.floor(total * shares).astype(np.intp)
    counts[np.argsort(counts - total * shares, kind="stable")[: total - counts.sum()]] += 1
    return counts


def draw_sets(
    problem: Problem,
    size: int,
    mix: SharesLike | None = None,
    *,
    n_sets: int = 1000,
    n_test: int = 400,
    random_state: int | None = 0,
) -> Iterator[Sets]:
    """The sets that `simulate` uses, some at a time. For a table they hold positions of rows."""
    if not all(isinstance(count, Integral) and count >= 2 for count in (size, n_sets, n_test)):
        raise InputError("size, n_sets and n_test must be whole numbers, each at least 2.")
    training, test = apportion(size, problem.read_mix(mix)), np.maximum(apportion(n_test, problem.priors), 1)
    labels, truth = (np.arange(len(counts)).repeat(counts) for counts in (training, test))
    rng, block = np.random.default_rng(random_state), max(_BLOCK_ROWS // (size + n_test), 1)
    for start in range(0, n_sets, block):
        n = min(block, n_sets - start)
        rows, test_rows = problem.source.draw(training, test, n, rng)
        yield Sets(rows, labels, test_rows, truth, rng.integers(2**31, size=n))


def simulate(
    classifier: Classifier,
    problem: Problem,
    size: int,
    mix: SharesLike | None = None,
    *,
    n_sets: int = 1000,
    n_test: int = 400,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Ensemble:
    """Train any scikit-learn classifier on many training sets, and test each on new rows.

    Parameters
    ----------
    classifier : each trained copy gets a seed of its own. One with `predict_sets`, as `Linext`, gets many sets at once.
    problem : where the rows come from.
    size, mix : the rows in a training set, and their class shares. By default these are the priors.
    n_sets, n_test : the training sets, and the test rows for each, which are mixed as the priors.
    n_jobs : joblib's workers. Rows and seeds are drawn first, so the result is the same for any number and backend.

    Returns
    -------
    Ensemble : the mean performance, and its spread between sets.

    References
    ----------
    Levine and Khuon (1991), Performance measures for adaptive decisioning systems. MIT Lincoln Laboratory report 927.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from fieldwise.theory import UniformClasses
    >>> ensemble = simulate(GaussianNB(), UniformClasses(0.5).problem(), size=100, mix=[20, 80], n_sets=20)
    >>> ensemble.detection > 0.9, ensemble.spread.shape
    (True, (2, 2))
    """
    blocks = draw_sets(problem, size, mix, n_sets=n_sets, n_test=n_test, random_state=random_state)
    source, n_classes = problem.source, len(problem.classes)
    if hasattr(classifier, "predict_sets") and isinstance(source, Distributions):
        tasks = (delayed(_many_sets)(classifier, sets, n_classes) for sets in blocks)
    else:
        tasks = (
            delayed(_one_set)(
                classifier, source.rows(rows), source.rows(test), sets.labels, sets.truth, seed, problem.classes
            )
            for sets in blocks
            for rows, test, seed in zip(sets.training, sets.test, sets.seeds, strict=True)
        )
    rates = np.concatenate(Parallel(n_jobs)(tasks))
    joints = problem.priors[:, None] * rates
    left_out = (joints.sum(axis=0) - joints) / (n_sets - 1)
    return Ensemble(problem.classes, problem.priors, joints.mean(axis=0), left_out, rates)


def _many_sets(classifier: Any, sets: Sets, n_classes: int) -> Array:
    return _rates(classifier.predict_sets(sets.training, sets.labels, sets.test), sets.truth, n_classes)


def _one_set(classifier: Any, rows: Any, test: Any, labels: Array, truth: Array, seed: int, classes: Array) -> Array:
    """The classifier sees the classes' own names, which its options may refer to."""
    model = clone(classifier)
    model.set_params(**{key: int(seed) for key in model.get_params() if key.endswith("random_state")})
    decided = np.asarray(model.fit(rows, classes[labels]).predict(test))
    return _rates((decided[:, None] == classes).argmax(axis=1)[None], truth, len(classes))


def _rates(decided: Array, truth: Array, n_classes: int) -> Array:
    """Sets by true classes by decided ones, from sets by rows. The truth is in class order."""
    counts = np.bincount(truth)
    starts = np.cumsum(counts) - counts
    hits = [np.add.reduceat(decided == k, starts, axis=1, dtype=np.int32) for k in range(n_classes)]
    return np.stack(hits, axis=2) / counts[:, None]
