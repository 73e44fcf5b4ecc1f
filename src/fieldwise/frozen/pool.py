"""The frozen model: what the labels alone can teach."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from fieldwise.core.arrays import Array
from fieldwise.core.derived import Caching
from fieldwise.features.encoding import Encoding
from fieldwise.features.vectors import find_vectors
from fieldwise.frozen.effects import Effects, Inputs, learn_effects
from fieldwise.frozen.experts import Expert, Member, Reads
from fieldwise.frozen.experts.boosting import Boosted, Fold, affordable
from fieldwise.frozen.experts.memorised import equally_hard, is_too_good
from fieldwise.frozen.experts.own_estimator import OwnEstimator
from fieldwise.frozen.experts.tabular import Effort, fit_experts
from fieldwise.frozen.experts.trained import TrainedModel, is_trained
from fieldwise.frozen.experts.vectors import fit_vector_experts
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.lone_classes import with_stand_ins
from fieldwise.frozen.readability import Readability
from fieldwise.frozen.side_by_side import own_threads, side_by_side
from fieldwise.frozen.training import Training
from fieldwise.frozen.weights import PoolWeights, log_prior

_HELD_OUT_ROWS = 3000  # more would not sharpen the pool's few weights
_PLENTY = 3000  # labelled rows, from which trees grow deeper and boosting may join
_MANY, _TREES_A_FOLD = 600, 16  # from so many labelled rows, so few trees tell how well the whole forest will do
_RACED_FOLDS, _RACED_ROWS, _IDLE_SHARE = 2, 400, 0.05
_LEAST_FOREST_SHARE, _LEAST_GAIN = 0.25, 0.003
_RARE = 0.01
_PRIOR_WEIGHT = 0.2  # rows like the labelled ones are best served by 0.5, and a field in other shares by none


@dataclass(frozen=True)
class Frozen(Caching):
    """Experts pooled in log space. The pool's weights come from held-out rows, so they also calibrate it."""

    training: Training
    usable: Array
    """Which columns it may use."""
    encoding: Encoding
    effects: tuple[Effects, ...]
    experts: tuple[Expert, ...]
    weights: Array
    held_rows: Array
    """The positions of the labelled rows that were held out in turn."""
    held_out: Array
    """Their probabilities, each from experts that had not seen the row or its group."""
    prior_weight: float = 0.0
    """Of the log of the labelled shares, which join the experts."""
    by_fold: dict[int, tuple[tuple[Effects, ...], tuple[Expert, ...]]] | None = None
    """With groups and not too many rows, the effects and experts that were fitted without each fold. Not stored."""

    @classmethod
    def unfitted(cls, training: Training, usable: Array | None = None, encoding: Encoding | None = None) -> "Frozen":
        """With no experts yet, and so with even probabilities."""
        rows, usable = training.rows, np.ones(training.columns.width, bool) if usable is None else usable
        vectors = find_vectors(training.columns, rows.values, usable)
        encoding = encoding or Encoding.learn(rows.values, training.columns.is_text, usable, vectors)
        held_rows = np.sort(np.concatenate(_held_out_rows(rows)))
        even = np.full((len(held_rows), rows.n_classes), 1 / rows.n_classes)
        return cls(training, usable, encoding, (), (), np.empty(0), held_rows, even)

    @classmethod
    def fit(cls, training: Training, usable: Array | None = None, encoding: Encoding | None = None) -> "Frozen":
        start = cls.unfitted(training, usable, encoding)
        if is_trained(training.estimator):
            return cls._around_trained(training, start.usable, start.encoding)
        with own_threads(training):
            start = replace(start, effects=learn_effects(training.rows, start.encoding.without_vectors))
            checks = _CrossValidation(training, start.inputs)
            experts = checks.experts + checks.boost()
        pool = checks.pool
        frozen = replace(start, experts=experts, weights=pool.experts, held_out=pool.held_out)
        return replace(frozen, prior_weight=pool.prior, by_fold=checks.by_fold)

    @classmethod
    def _around_trained(cls, training: Training, usable: Array, encoding: Encoding) -> "Frozen":
        """The labelled rows calibrate the user's model or, if it knows them by heart, synthetic rows do."""
        (model,) = train(training, training.rows, Inputs(encoding, ()))
        built_in = cls.fit(replace(training, estimator=None, rows=training.rows.take(slice(_PLENTY - 1))), usable)
        rows, held_out = built_in.checked, built_in.held_out
        scores = model.scores(rows.values)
        wrong, held_out_wrong = (table.argmax(axis=1) != rows.codes for table in (scores, held_out))
        if is_too_good(wrong, held_out_wrong, built_in._error_from_one_fold):
            points = encoding.points(rows.values)
            scores = model.scores(equally_hard(rows, points, held_out, built_in.proba, training.seed))
        pool = PoolWeights.fit(scores[None], rows, np.ones(1))
        return cls(training, usable, encoding, (), (model,), pool.experts, built_in.held_rows, pool.held_out)

    def _error_from_one_fold(self) -> float:
        rows, errors = self.training.rows, []
        for fold in np.unique(rows.folds):
            learned = replace(self, experts=train(self.training, rows.take(rows.folds == fold), self.inputs))
            errors.append((learned.proba(rows.values).argmax(axis=1) != rows.codes)[rows.folds != fold])
        return float(np.concatenate(errors).mean())

    def restricted(self, usable: Array) -> "Frozen":
        """This model, refitted if it uses a column that is not `usable`."""
        lost = ~usable & np.isin(np.arange(len(usable)), self.training.columns.with_keys(self.encoding.used))
        return Frozen.fit(self.training, ~lost) if lost.any() else self

    def proba(self, values: Array) -> Array:
        return self._pooled(self._scores(values, self.weights))

    def votes(self, values: Array) -> tuple[Array, Array, Array]:
        """The probabilities; and for each expert that has a weight, its share of that and its own decisions."""
        scores_of, heard = _scorer(self.inputs, values), np.flatnonzero(self.weights)
        scores, weights = [scores_of(self.experts[number]) for number in heard], self.weights[heard]
        pooled = sum(map(np.multiply, weights, scores), np.zeros((len(values), len(self.shares))))
        decisions = np.array([each.argmax(axis=1) for each in scores], np.intp).reshape(len(heard), len(values))
        return self._pooled(pooled), weights / (weights.sum() or 1), decisions

    def _pooled(self, scores: Array) -> Array:
        return softmax(scores + self.prior_weight * log_prior(self.shares) if self.prior_weight else scores, axis=1)

    def rests_on_vectors(self, values: Array) -> bool:
        """Whether vectors move these rows' log odds at least as much as the other columns do."""
        of_vectors = np.array([not isinstance(expert.reads, Reads) for expert in self.experts], bool)
        parts = (log_softmax(self._scores(values, self.weights * own), axis=1) for own in (of_vectors, ~of_vectors))
        on_vectors, on_columns = (part.var(axis=0).sum() for part in parts)
        return bool(on_vectors >= on_columns)

    def _scores(self, values: Array, weights: Array) -> Array:
        return pooled_scores(self.inputs, self.experts, weights, values, self.training.rows.n_classes)

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.encoding, self.effects)

    @property
    def accuracy(self) -> float:
        """Held-out accuracy on rows like the labelled ones, or NaN if guesses have stood in for them all."""
        if not len(self.held_rows):
            return np.nan
        return float(np.average(self.held_out.argmax(axis=1) == self.checked.codes, weights=self.checked.weights))

    @cached_property
    def checked(self) -> Labelled:
        """The rows behind `held_out`."""
        return self.training.rows.take(self.held_rows)

    @cached_property
    def shares(self) -> Array:
        """The class shares that its probabilities assume."""
        return self.training.rows.shares

    @cached_property
    def readability(self) -> Readability:
        return Readability(self.encoding, self.checked, self.training.columns.is_text)

    @cached_property
    def memorised(self) -> bool:
        """Whether this is a trained model that seems to have seen the labelled rows. `held_out` is then simulated."""
        trained = is_trained(self.training.estimator)
        return trained and not np.allclose(self.proba(self.checked.values), self.held_out, atol=1e-3)

    @property
    def dropped(self) -> tuple[str, ...]:
        return self.training.columns.names_of(~self.usable)


def pooled_scores(inputs: Inputs, experts: Sequence[Expert], weights: Array, values: Array, n_classes: int) -> Array:
    scores_of, pooled = _scorer(inputs, values), np.zeros((len(values), n_classes))
    for expert, weight in zip(experts, weights.tolist(), strict=True):
        if weight:
            pooled += weight * scores_of(expert)
    return pooled


def train(training: Training, rows: Labelled, inputs: Inputs, idle: Container[int] = ()) -> tuple[Expert, ...]:
    return tuple(member.expert for member in _members(training, rows, inputs, idle))


def _members(training: Training, rows: Labelled, inputs: Inputs, idle: Container[int]) -> list[Member]:
    if is_trained(training.estimator):
        used = inputs.encoding.used
        return [Member(TrainedModel.wrap(training.estimator, training.columns, training.classes, rows.values, used), 1)]
    if training.estimator is not None:
        return [Member(OwnEstimator.fit(training, rows, inputs), 1)]
    on_vectors, inputs = fit_vector_experts(training, rows, inputs.encoding.vectors), inputs.without_vectors
    if on_vectors and not len(inputs.encoding.used):
        return on_vectors
    effort = Effort(len(training.rows) >= _PLENTY, idle=idle)
    effort = replace(effort, n_trees=_TREES_A_FOLD) if len(rows) < len(training.rows) >= _MANY else effort
    return fit_experts(inputs.to_learn_from(rows), rows.members, training.seed, effort) + on_vectors


def _held_out_rows(rows: Labelled) -> list[Array]:
    """The positions to hold out, fold by fold until there are enough."""
    folds = []
    for fold in np.unique(rows.folds):
        folds.append(np.flatnonzero(rows.folds == fold)[:_HELD_OUT_ROWS])
        held = np.concatenate(folds)
        if len(held) >= _HELD_OUT_ROWS and len(np.unique(rows.codes[held])) > 1:
            break
    return folds


class _HeldOut(NamedTuple):
    scores: Array
    """Experts by rows by classes."""
    defaults: Array
    forest: Any
    """The first expert."""
    kept: tuple[Any, ...] | None
    """For `by_fold`."""


class _CrossValidation:
    """The scores of held-out rows, each from experts and effects that were fitted without its fold.

    The `experts` of all the rows are fitted alongside. With rows enough, the first folds are a race, and an expert that
    earns next to no weight there is fitted no further.
    """

    def __init__(self, training: Training, inputs: Inputs) -> None:
        self._training, self._inputs, self._folds = training, inputs, _held_out_rows(training.rows)
        self._prior = 0.0 if inputs.encoding.vectors else _PRIOR_WEIGHT  # vectors have an expert for the shares
        raced = side_by_side(training, [partial(self._held_out, held, ()) for held in self._raced])
        idle = self._idle(raced) if raced else []
        fits: list[Callable[[], Any]] = [partial(_members, training, training.rows, inputs, idle)]
        members, *others = side_by_side(
            training, fits + [partial(self._held_out, held, idle) for held in self._folds[len(raced) :]]
        )
        self.experts = tuple(member.expert for member in members)
        self._defaults = np.array([member.default_weight for member in members], float)
        scores, _, self._forests, kept = zip(*raced, *others, strict=True)
        numbers = [int(training.rows.folds[held[0]]) for held in self._folds]
        self.by_fold = dict(zip(numbers, kept, strict=True)) if kept[0] else None
        self.held_rows = np.sort(np.concatenate(self._folds))
        self.scores = self._in_order(scores)
        """Experts by rows by classes."""
        self.scores[idle] = 0.0
        self._checked = training.rows.take(self.held_rows)
        self.pool = PoolWeights.fit(self.scores, self._checked, self._defaults, self._prior)

    @property
    def _raced(self) -> list[Array]:
        training, folds = self._training, self._folds[:_RACED_FOLDS]
        plain = training.estimator is None and not self._inputs.encoding.vectors
        telling = sum(map(len, folds)) >= _RACED_ROWS and not training.rows.groups_go_with_classes
        return folds if plain and telling else []

    def _idle(self, raced: Sequence[_HeldOut]) -> list[int]:
        scores, rows = np.concatenate([each.scores for each in raced], 1), np.concatenate(self._raced)
        weights = PoolWeights.fit(scores, self._training.rows.take(rows), raced[0].defaults, self._prior).experts
        return np.flatnonzero(weights < _IDLE_SHARE * weights.sum()).tolist()

    def boost(self) -> tuple[Boosted, ...]:
        """Add boosted trees to the scores and the weights, if they are worth their time."""
        if not self._boosting_may_pay():
            return ()
        folds = []
        for held, forest in zip(self._folds, self._forests, strict=True):
            (rows, inputs), checked = self._without(held), self._training.rows.take(held)
            inputs = inputs.without_vectors
            folds.append(Fold(rows, inputs.to_learn_from(rows), checked, inputs(checked.values), forest))
        if not all(fold.can_teach for fold in folds):
            return ()
        boosted, own = Boosted.fit(folds, self._training.seed)
        scores = np.concatenate([self.scores, self._in_order(own)[None]])
        pool = PoolWeights.fit(scores, self._checked, np.r_[self._defaults, 0.0], self._prior)
        if pool.loss > (1 - _LEAST_GAIN) * self.pool.loss:
            return ()
        self.scores, self.pool = scores, pool
        return (boosted,)

    def _held_out(self, held: Array, idle: Container[int]) -> _HeldOut:
        (rows, inputs), every = self._without(held), self._training.rows
        experts, defaults = zip(*_members(self._training, rows, inputs, idle), strict=True)
        scores = np.array(list(map(_scorer(inputs, every.values[held]), experts)))
        if every.groups_go_with_classes:
            # A fold then takes much of its own classes away, which would count against them.
            knows_shares = [expert.knows_shares for expert in experts]
            scores[knows_shares] += np.log((every.shares + _RARE) / (rows.shares + _RARE))
        kept = (inputs.effects, experts) if every.groups is not None and len(every) < _PLENTY else None
        return _HeldOut(scores, np.array(defaults, float), experts[0], kept)

    def _boosting_may_pay(self) -> bool:
        """Where the pool has little use for the forest, smooth rules fit better than any trees."""
        rows, on_columns = self._training.rows, [expert.reads is Reads.POINTS for expert in self.experts]
        needs_trees = self.pool.experts[0] > _LEAST_FOREST_SHARE * self.pool.experts[on_columns].sum()
        return on_columns[0] and len(rows) >= _PLENTY and needs_trees and affordable(rows.n_classes, len(self._folds))

    def _without(self, held: Array) -> tuple[Labelled, Inputs]:
        rows = self._training.rows
        rest = rows.take(rows.folds != rows.folds[held[0]])
        return rest, self._inputs.refitted(rest)

    def _in_order(self, scores: Sequence[Array]) -> Array:
        ordered = np.concatenate(scores, axis=-2).take(np.argsort(np.concatenate(self._folds)), axis=-2)
        return with_stand_ins(ordered, self._training.rows, self.held_rows)


def _scorer(inputs: Inputs, values: Array) -> Callable[[Expert], Array]:
    """Gives an expert's scores for these rows. What several experts read is encoded once."""
    encoded: dict[Reads | int, Array] = {Reads.VALUES: values}

    def scores(expert: Expert) -> Array:
        if (reads := expert.reads) not in encoded:
            encode = inputs.without_vectors if isinstance(reads, Reads) else inputs.encoding.vectors[reads].points
            encoded[reads] = encode(values)
        return expert.scores(encoded[reads])

    return scores
