"""Nearest neighbours that shed the references they do not need."""

from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial

import numpy as np
from sklearn.neighbors import NearestNeighbors

from fieldwise.classifiers.guarded import GuardedClassifier, deal_folds
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import Label, TableLike
from fieldwise.core.inputs.partitions import map_rows
from fieldwise.core.inputs.settings import require_count, require_number
from fieldwise.guard import Guard

_FOLDS = 6  # one of them validates
_MARGINS = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_CANDIDATES = 10
_SWEEPS = 8


@dataclass(frozen=True)
class References:
    """Labelled points, and how each has been used."""

    points: Array
    codes: Array
    uses: Array
    """The queries that it has decided."""
    idle: Array
    """The queries since it last decided one."""

    @classmethod
    def of(cls, points: Array, codes: Array) -> "References":
        return cls(points, codes, np.zeros(len(codes), np.intp), np.zeros(len(codes), np.intp))

    def __len__(self) -> int:
        return len(self.codes)

    def without(self, leaving: Array) -> "References":
        """Drop the references under this mask, but never a whole class."""
        kept = ~leaving | ~np.isin(self.codes, self.codes[~leaving])
        return References(self.points[kept], self.codes[kept], self.uses[kept], self.idle[kept])

    def nearest(self, queries: Array, count: int) -> tuple[Array, Array]:
        distances, positions = self._index.kneighbors(queries, min(count, len(self)))
        return distances, positions

    def decide(self, queries: Array) -> Array:
        return self.codes[self.nearest(queries, 1)[1][:, 0]]

    def outvoted(self, n_voters: int, queries: Array | None = None) -> Array:
        """The mask of the references that vote with a minority on some query.

        Without queries each reference is its own, and answers only for that vote.
        """
        voters = self.nearest(self.points if queries is None else queries, n_voters)[1]
        support = (self.codes[voters][:, :, None] == self.codes[voters][:, None, :]).sum(axis=2)
        if queries is None:
            return np.sum(self.codes[voters] == self.codes[:, None], axis=1) < support.max(axis=1)
        return np.isin(np.arange(len(self)), voters[support < support.max(axis=1, keepdims=True)])

    def serving(self, queries: Array) -> "References":
        """With these queries counted, in order."""
        deciders, idle = self.nearest(queries, 1)[1][:, 0], self.idle + len(queries)
        np.minimum.at(idle, deciders, np.arange(len(queries))[::-1])
        return replace(self, uses=self.uses + np.bincount(deciders, minlength=len(self)), idle=idle)

    def spare(self, queries: Array, margin: float, rng: np.random.Generator) -> Array:
        """The mask of some references that can leave together, since each query that they decide has a stand-in.

        A stand-in is the next nearest reference, if it has the same class and is within `margin` times the
        distance to any other class.
        """
        distances, positions = self.nearest(queries, _CANDIDATES)
        rival = self.codes[positions] != self.codes[positions[:, :1]]
        rival_distances = np.where(rival, distances, np.inf).min(axis=1)
        if (unseen := np.isinf(rival_distances) & (distances[:, 1] > margin * distances[:, -1])).any():
            rival_distances[unseen] = self._distances_to_others(queries[unseen], self.codes[positions[unseen, 0]])
        covered = ~rival[:, 1] & (distances[:, 1] <= margin * rival_distances)
        first, second = positions[:, 0], positions[:, 1]
        spare = ~np.isin(np.arange(len(self)), first[~covered])
        # Of a reference and its stand-in only one may go: the less used.
        worth = np.bincount(first, minlength=len(self)) + rng.random(len(self))
        both = spare[first] & spare[second]
        spare[np.where(worth[first] > worth[second], first, second)[both]] = False
        return spare

    @cached_property
    def _index(self) -> NearestNeighbors:
        return NearestNeighbors().fit(self.points)

    def _distances_to_others(self, queries: Array, codes: Array) -> Array:
        distances = np.empty(len(queries))
        for code in np.unique(codes):
            others = NearestNeighbors(n_neighbors=1).fit(self.points[self.codes != code])
            distances[codes == code] = others.kneighbors(queries[codes == code])[0][:, 0]
        return distances


@dataclass(eq=False, repr=False)
class AdaptiveNeighbours(GuardedClassifier):
    """The nearest-neighbour rule, over references that are pruned as they are used.

    `fit` drops the references that their neighbours outvote. Then it retires those that settle no hard query: first
    those far from any other class, then nearer and nearer ones. `adapt` drops the references that are outvoted on
    field rows, counts each one's use, and retires the long unused. Every step must pass the validation rows, which
    are a sixth of the labelled rows unless `fit` is given others.

    Parameters
    ----------
    n_voters : the neighbours in a vote.
    tolerance : the validation accuracy that pruning may give up.
    patience : the queries without use after which a reference retires. None means 20 for each reference.
    standardise : whether columns are scaled to unit variance first, which makes their units irrelevant.

    Attributes
    ----------
    references_, reference_labels_ : the rows that are left.
    uses_ : the queries that each has decided in `adapt`. `predict` changes nothing.
    verdicts_ : what the guard said of each step of the last `fit` or `adapt`.

    References
    ----------
    Wilson (1972), Asymptotic properties of nearest neighbor rules using edited data.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.normal(size=(600, 2)) + np.tile([[0, 0], [5, 0]], (300, 1)), [0, 1] * 300
    >>> model = AdaptiveNeighbours().fit(X, y)
    >>> len(model.references_) < 30, model.score(X, y) > 0.98
    (True, True)
    """

    n_voters: int = 5
    _: KW_ONLY
    tolerance: float = 0.005
    patience: int | None = None
    standardise: bool = True
    unlabelled: Label | None = "auto"
    random_state: int | np.random.RandomState | None = 0

    def predict(self, X: TableLike) -> Array:
        values = self._read(X)
        return map_rows(self._decisions, values, self.classes_)

    def _decisions(self, values: Array) -> Array:
        return self.classes_[self._guard.state.decide(self._points(values))]

    def _points(self, values: Array) -> Array:
        return np.clip(values - self._centre, -1e100 * self._scale, 1e100 * self._scale) / self._scale * self._varies

    def _learn(self, values: Array, codes: Array, validation: tuple[Array, Array] | None) -> None:
        require_count("n_voters", self.n_voters)
        require_count("patience", self.patience, optional=True)
        require_number("tolerance", self.tolerance, 0, 1)
        self._centre, self._varies = values.mean(axis=0, dtype=np.float64), np.ptp(values, axis=0) > 0
        self._scale = np.where(self._varies & bool(self.standardise), values.std(axis=0, dtype=np.float64), 1.0)
        points, held = self._points(values), np.zeros(len(codes), dtype=bool)
        if validation is None:
            held = deal_folds(codes, _FOLDS, self._seed) == _FOLDS - 1
        checked = (points[held], codes[held]) if validation is None else (self._points(validation[0]), validation[1])
        guard = Guard(
            References.of(points[~held], codes[~held]), partial(_mistakes, *checked), tolerance=self.tolerance
        )
        guard.offer(guard.state.without(guard.state.outvoted(self.n_voters)))
        thinned, queries, rng = guard.state, guard.state.points, np.random.default_rng(self._seed)
        for margin in _MARGINS:
            for _ in range(_SWEEPS):
                if not (spare := thinned.spare(queries, margin, rng)).any():
                    break
                thinned = thinned.without(spare)
            guard.offer(thinned)
        self._keep(guard)

    def _adapt(self, field: Array) -> None:
        queries, guard = self._points(field), copy(self._guard)
        guard.verdicts = []
        guard.offer(guard.state.without(guard.state.outvoted(self.n_voters, queries)))
        guard.state = guard.state.serving(queries)
        guard.offer(guard.state.without(guard.state.idle >= (self.patience or 20 * len(guard.state))))
        self._keep(guard)

    def _keep(self, guard: Guard[References]) -> None:
        """The guard lives on, so that the tolerance is spent once and not on every `adapt`."""
        self._guard, self.verdicts_, self.uses_ = guard, guard.verdicts, guard.state.uses
        self.references_ = guard.state.points * self._scale + self._centre
        self.reference_labels_ = self.classes_[guard.state.codes]


def _mistakes(points: Array, codes: Array, references: References) -> Array:
    return references.decide(points) != codes if len(codes) else np.empty(0)
