"""Choose the rows whose labels would teach the most."""

import numpy as np
import scipy

from fieldwise.adaptation.embedding import Embedding
from fieldwise.core.arrays import Array, rank_shares
from fieldwise.core.geometry import squared_distances
from fieldwise.core.kernels.compiled import map_rows_in_blocks
from fieldwise.core.keys import row_keys
from fieldwise.core.neighbours import nearest
from fieldwise.features.columns import Columns
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.teaching.answers import Answers
from fieldwise.teaching.kernel import ErrorKernels
from fieldwise.teaching.posterior import Posterior
from fieldwise.teaching.sample import FieldSample

_LEAST_SAMPLE, _ROWS_A_QUESTION = 400, 10
_MOST_IN_TURN = 500  # beyond these, rows are ranked by their chance of an error alone
_LEAST_STAKE = 0.05  # so that a large, confident cluster gets its question too
_REGIONS = 40  # a question is taken to show what lies in this part of the field
_EXPLORED = 0.5  # once questions have shown this much of it, only unfamiliar rows are worth a look
_CLOSE, _AROUND = 5, 60
_GAIN = 1.2
_FIRST_NOISE = 0.05


def sample_size(n_answers: int, n: int) -> int:
    """How many random rows stand for the field. Each is compared with every answer, so with many there are fewer."""
    return min(max(FIELD_SAMPLE - 2 * n_answers, _LEAST_SAMPLE + _ROWS_A_QUESTION * n), FIELD_SAMPLE)


def choose(
    sample: FieldSample,
    answers: Answers,
    classes: Array,
    values: Array,
    weights: Array,
    novelty: Array,
    errors: Array | None,
    n: int,
) -> tuple[Array, Array]:
    """At most `n` different, unanswered rows. A row stands for `weights` rows.

    Without the rows' probabilities of `errors`, those of the local process serve.
    Two kinds of question take turns. One removes the most variance from the others' errors, as in Cohn's active
    learning. The other looks for a class that has no label, until enough of the field has been explored.
    Also returns the accuracy that their labels should add for each row, if that is now decided wrongly.
    """
    keys, rows, inverse = np.unique(row_keys(values), return_index=True, return_inverse=True)
    free, gains = ~np.isin(keys, answers.keys), np.zeros(len(values))
    rows, shares = rows[free], np.bincount(inverse, weights)[free] / weights.sum()
    if not n or not len(rows):
        return rows[:0], gains
    known = Posterior.of(sample, answers, classes, values[rows])
    errors = known.errors if errors is None else errors[rows]
    variance = _Variance(known.covariance, sample.noise, errors, shares)
    regions = _Regions(known.directions, known.answered, errors, novelty[rows])
    chosen: list[int] = []
    for turn in range(len(answers), len(answers) + min(n, len(rows), _MOST_IN_TURN)):
        row = regions.least_known() if turn % 2 else None
        chosen.append(variance.most_telling(chosen) if row is None else row)
        variance.observe(chosen[-1])
        regions.observe(chosen[-1])
    others = np.setdiff1d(np.arange(len(rows)), chosen)
    gains[rows[others]] = min(_GAIN * sample.frozen.accuracy, 1) * (shares * variance.explained)[others]
    return rows[np.r_[chosen, others[np.argsort(-errors[others], kind="stable")]][:n]], gains


def first_questions(values: Array, columns: Columns, n: int) -> Array:
    """With no labels at all: at most `n` different rows, each typical of the largest cluster that is still unknown.

    They remove the most variance from the local process, when every row is as likely to be wrong as any other.
    """
    _, rows, counts = np.unique(row_keys(values), return_index=True, return_counts=True)
    rows, counts = (each[~columns.unreadable(values[rows])] for each in (rows, counts))
    if len(rows) <= _AROUND:
        return rows[np.argsort(-counts, kind="stable")][:n]
    values, one_class = values[rows], np.ones((len(rows), 1))
    embedding = Embedding.learn(values, columns.is_text, np.ones(columns.width, bool), [*columns.vectors.values()])
    kernels = ErrorKernels(embedding, values, one_class)
    described = kernels.describe(values, one_class)
    variance = _Variance(kernels.local(described, described), _FIRST_NOISE, one_class[:, 0], counts / counts.sum())
    chosen: list[int] = []
    for _ in range(min(n, len(rows))):
        chosen.append(variance.most_telling(chosen))
        variance.observe(chosen[-1])
    return rows[chosen]


class _Variance:
    """What a Gaussian process does not yet know of some rows, as questions are added one by one."""

    def __init__(self, covariance: Array, noise: float, errors: Array, shares: Array) -> None:
        self._covariance, self._noise = covariance, noise
        self._own_stakes = errors + _LEAST_STAKE
        self._stakes = (self._own_stakes * shares * len(shares)).astype(np.float32)
        self._variance = np.diag(covariance).copy()
        self._reach = map_rows_in_blocks(lambda rows: rows**2 @ self._stakes, covariance, 256)
        self._steps = np.zeros((0, len(errors)), np.float32)

    def most_telling(self, chosen: list[int]) -> int:
        worth = np.sqrt(self._own_stakes) * self._reach * self._variance / (self._variance + self._noise) ** 2
        worth[chosen] = -np.inf
        return int(worth.argmax())

    def observe(self, row: int) -> None:
        covariance, steps = self._covariance, self._steps
        step = (covariance[row] - steps[:, row] @ steps) / np.float32(np.sqrt(self._variance[row] + self._noise))
        staked = step * self._stakes
        self._reach += step**2 * (step @ staked) - 2 * step * (covariance @ staked - steps.T @ (steps @ staked))
        self._variance, self._steps = self._variance - step**2, np.vstack([steps, step])

    @property
    def explained(self) -> Array:
        return (self._steps**2).sum(axis=0)


class _Regions:
    """Where a class without a label would lie: among rows that are doubtful, far from any label, and set apart."""

    def __init__(self, directions: Array, answered: Array, errors: Array, novelty: Array) -> None:
        self._directions = directions
        found, distances = nearest(directions, directions, _AROUND)
        log_reach = np.log(distances[:, -1] + 1e-8)
        signs = np.array([errors, np.log(novelty + 1e-3), log_reach - log_reach[found].mean(axis=1)])
        signs = signs[:, found[:, : _CLOSE + 1]].mean(axis=2)
        self._unfamiliar, self._explored = signs[1] > 0, self._near(answered)
        ranks = [rank_shares(np.sort(sign), sign) for sign in signs]
        self._scores = scipy.special.ndtri(ranks).sum(axis=0) + 3 * self._unfamiliar

    def least_known(self) -> int | None:
        worth_a_look = self._unfamiliar | (~self._explored & (self._explored.mean() < _EXPLORED))
        return int(np.where(worth_a_look, self._scores, -np.inf).argmax()) if worth_a_look.any() else None

    def observe(self, row: int) -> None:
        near = self._near(self._directions[[row]])
        self._explored, self._unfamiliar = self._explored | near, self._unfamiliar & ~near

    def _near(self, points: Array) -> Array:
        distances, size = squared_distances(points, self._directions), len(self._directions) // _REGIONS
        return (distances <= np.partition(distances, size, axis=1)[:, [size]] + 1e-12).any(axis=0)
