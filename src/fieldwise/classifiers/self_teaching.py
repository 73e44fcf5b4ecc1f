"""Classifiers that learn from their own decisions."""

from abc import abstractmethod
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from fieldwise.classifiers.gaussian import GaussianClassifier
from fieldwise.classifiers.guarded import GuardedClassifier, deal_folds, stacked
from fieldwise.classifiers.net import BackPropagationNet
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.aliases import Classifier, Label, TableLike
from fieldwise.core.inputs.partitions import is_partitioned, map_rows, take_rows
from fieldwise.core.inputs.rows import match_columns
from fieldwise.core.inputs.settings import require_choice, require_count, require_number
from fieldwise.errors import InputError
from fieldwise.guard import Guard

_FOLDS = 3


@dataclass(frozen=True)
class _Learner:
    """A model, the labelled rows that it learns from, and those that validate it."""

    model: Any
    values: Any
    codes: Array
    validation: tuple[Any, Array] | None


class _SelfTeaching(GuardedClassifier):
    """Without validation rows, three copies that each lack a third of the labels cross-validate every round.

    Their errors on the rows that they lack decide whether the real model, which has all labels, takes the round.
    """

    estimator: Classifier | None
    rounds: int
    min_confidence: float
    caution: float | None

    def predict(self, X: TableLike) -> Array:
        values = self._read(X)
        return map_rows(self.estimator_.predict, values, self.classes_)

    @available_if(lambda self: hasattr(self._template(), "predict_proba"))
    def predict_proba(self, X: TableLike) -> Array:
        values = self._read(X)
        return map_rows(self.estimator_.predict_proba, values, np.empty((0, len(self.classes_))))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self._template()).input_tags.allow_nan
        return tags

    @abstractmethod
    def _template(self) -> Any: ...

    @abstractmethod
    def _self_trained(self, learner: _Learner, field: Any) -> Any:
        """The learner's model after one round on these rows."""

    def _read(self, X: Any, reset: bool = False) -> Any:
        """A frame stays a frame, since the wrapped pipeline may want its names and text."""
        if not hasattr(X, "columns"):
            return super()._read(X, reset)
        if not reset:
            check_is_fitted(self)
            X = match_columns(self, X)
        return X if is_partitioned(X) else validate_data(self, X, reset=reset, skip_check_array=True)

    def _learn(self, values: Any, codes: Array, validation: tuple[Any, Array] | None) -> None:
        require_count("rounds", self.rounds)
        require_number("min_confidence", self.min_confidence, 0, 1)
        require_number("caution", self.caution, -np.inf, optional=True)
        if self.min_confidence and not hasattr(self._template(), "predict_proba"):
            raise InputError("min_confidence needs an estimator with predict_proba.")
        self.estimator_ = self._fitted(values, codes)
        self._first = self._learners = [_Learner(self.estimator_, values, codes, validation)]

    def _self_train(self, learners: list[_Learner], field: Any) -> None:
        guard = None
        if self.caution is not None:
            if len(learners) == 1 and learners[0].validation is None:
                self._first = learners = learners + self._fold_learners(learners[0])
            guard = Guard(learners, self._mistakes, caution=self.caution)
        for _ in range(self.rounds):
            taught = [replace(learner, model=self._self_trained(learner, field)) for learner in learners]
            if guard is not None and not guard.offer(taught):
                break
            learners = taught
        self._learners, self.estimator_, self.verdicts_ = learners, learners[0].model, guard.verdicts if guard else []

    def _fold_learners(self, learner: _Learner) -> list[_Learner]:
        folds, found = deal_folds(learner.codes, _FOLDS, self._seed), []
        for fold in np.unique(folds[folds >= 0]):
            kept, hidden = (
                (take_rows(learner.values, rows), learner.codes[rows])
                for rows in map(np.flatnonzero, (folds != fold, folds == fold))
            )
            found.append(_Learner(self._fitted(*kept), *kept, hidden))
        return found

    def _mistakes(self, learners: list[_Learner]) -> Array:
        validated = [(learner.model, *learner.validation) for learner in learners if learner.validation]
        errors = [self._decide(model, rows) != codes for model, rows, codes in validated]
        return np.concatenate(errors) if errors else np.empty(0)

    def _fitted(self, values: Any, codes: Array) -> Any:
        model = clone(self._template())
        if "unlabelled" in model.get_params(deep=False):  # every row here has a label, even if that label is -1
            model.set_params(unlabelled=None)
        return model.fit(values, self.classes_[codes])

    def _decide(self, model: Any, values: Any) -> Array:
        return np.searchsorted(self.classes_, model.predict(values))

    def _accepted(self, model: Any, field: Any) -> tuple[Any, Array]:
        """The rows that the model does not reject, and its decisions on them."""
        decided = self._decide(model, field)
        if not self.min_confidence:
            return field, decided
        sure = np.flatnonzero(model.predict_proba(field).max(axis=1) >= self.min_confidence)
        return take_rows(field, sure), decided[sure]


@dataclass(eq=False, repr=False)
class SelfCorrectingClassifier(_SelfTeaching):
    """Self-training with any classifier: decide the field rows, fit again on those decisions, repeat.

    Each `adapt` starts again from the labels, so errors do not pile up.

    Parameters
    ----------
    estimator : any scikit-learn classifier or pipeline. The default is a linear `GaussianClassifier`.
    rounds : the most rounds. The first that fails validation is rolled back, and ends the loop.
    min_confidence : rows decided with less are rejects, and are not learned from.
    keep_labels : whether the labelled rows are fitted too. If not, only a class that the field lacks keeps its own.
    caution : the standard errors by which a round must gain on the validation rows. None turns the guard off.

    Attributes
    ----------
    estimator_ : the fitted classifier.
    verdicts_ : what the guard said of each round of the last `adapt`.

    References
    ----------
    Nagy and Shelton (1966), Self-corrective character recognition system.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.normal(size=(400, 1)) + np.tile([[0], [6]], (200, 1)), ["low", "high"] * 200
    >>> model = SelfCorrectingClassifier().fit(X[:20], y[:20])
    >>> model.score(X + 2, y) < 0.95 < model.adapt(X + 2).score(X + 2, y)
    True
    """

    estimator: Classifier | None = None
    _: KW_ONLY
    rounds: int = 5
    min_confidence: float = 0.0
    keep_labels: bool = True
    caution: float | None = 0.0
    unlabelled: Label | None = "auto"
    random_state: int | np.random.RandomState | None = 0

    def _template(self) -> Any:
        return GaussianClassifier("tied") if self.estimator is None else self.estimator

    def _adapt(self, field: Any) -> None:
        self._self_train(self._first, field)

    def _self_trained(self, learner: _Learner, field: Any) -> Any:
        accepted, decided = self._accepted(learner.model, field)
        kept = np.flatnonzero(self.keep_labels | ~np.isin(learner.codes, decided))
        return self._fitted(stacked(take_rows(learner.values, kept), accepted), np.r_[learner.codes[kept], decided])


@dataclass(eq=False, repr=False)
class DecisionDirectedClassifier(_SelfTeaching):
    """Reinforce a net's own decisions: each field row is trained toward the class that the net gave it.

    Each `adapt` goes on from the present weights, so a drifting stream can be followed chunk by chunk.

    Parameters
    ----------
    estimator : any classifier with `partial_fit`. The default is a `BackPropagationNet`.
    update : "batch" decides all rows and then learns from them. "sample" learns from each row before the next.
    rounds : the most passes over the rows. The first that fails validation is rolled back, and ends the loop.
    min_confidence, caution : as for `SelfCorrectingClassifier`.

    References
    ----------
    Nagy, Learning and Adaptation (lecture slides).

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [8.0], [9.0], [10.0]], [0, 0, 0, 1, 1, 1]
    >>> model = DecisionDirectedClassifier(update="sample", rounds=1).fit(X, y).adapt([[3.0], [11.0]])
    >>> print(*model.verdicts_)
    kept: gain +0.000 ± 0.000 on 6 validation rows
    """

    estimator: Classifier | None = None
    _: KW_ONLY
    update: str = "batch"
    rounds: int = 5
    min_confidence: float = 0.0
    caution: float | None = 0.0
    unlabelled: Label | None = "auto"
    random_state: int | np.random.RandomState | None = 0

    def _template(self) -> Any:
        return BackPropagationNet(random_state=self.random_state) if self.estimator is None else self.estimator

    def _learn(self, values: Any, codes: Array, validation: tuple[Any, Array] | None) -> None:
        require_choice("update", self.update, ("batch", "sample"))
        if not hasattr(self._template(), "partial_fit"):
            raise InputError("The estimator needs partial_fit. For any other, use SelfCorrectingClassifier.")
        super()._learn(values, codes, validation)

    def _adapt(self, field: Any) -> None:
        self._self_train(self._learners, field)

    def _self_trained(self, learner: _Learner, field: Any) -> Any:
        model = deepcopy(learner.model)
        rows = np.arange(len(field))
        for step in [rows] if self.update == "batch" else rows[:, None]:
            accepted, decided = self._accepted(model, take_rows(field, step))
            if len(decided):
                model.partial_fit(accepted, self.classes_[decided])
        return model
