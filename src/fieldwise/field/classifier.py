"""The estimator that does the main job."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from fieldwise import archive
from fieldwise.core.arrays import Array
from fieldwise.core.cells import as_cells
from fieldwise.core.compiled import map_blocks
from fieldwise.core.labels import class_codes, read_classes, read_labels
from fieldwise.core.options import read_costs, read_priors, read_weights
from fieldwise.field.adaptation import Adaptation, adapt, unadapted
from fieldwise.field.audit import audited_forecast, draw_audit
from fieldwise.field.columns import Columns
from fieldwise.field.diagnosis import Diagnosis, column_changes
from fieldwise.field.forecast import Forecast, forecast_decisions
from fieldwise.field.frames import table_like
from fieldwise.field.frozen import Frozen
from fieldwise.field.labelled import Labelled
from fieldwise.field.lessons import Lessons, most_telling
from fieldwise.field.rejects import Familiarity, least_confidence, reasons

FIELD_SAMPLE = 3000
_FORECAST_SAMPLE = 20_000
_BLOCK = 256


class FieldClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that adapts to unlabelled rows from the field, and forecasts its errors there."""

    def __init__(
        self,
        estimator: Any = None,
        *,
        priors: Any = None,
        costs: Any = None,
        reject_cost: float | None = None,
        max_error: float | None = None,
        unlabelled: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.priors = priors
        self.costs = costs
        self.reject_cost = reject_cost
        self.max_error = max_error
        self.unlabelled = unlabelled
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        columns = Columns.learn(X)
        values = columns.read(X)
        labels, known = read_labels(y, self.unlabelled, len(values))
        weights = read_weights(sample_weight, len(values))[known]
        self.classes_ = read_classes(labels[weights > 0])
        self.columns_, self.n_features_in_ = columns, len(columns.given)
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        if groups is not None:
            groups = np.unique(as_cells(groups)[known].astype(str), return_inverse=True)[1]
        codes = class_codes(labels, self.classes_)
        self._rows = Labelled.gather(values[known], codes, weights, groups, len(self.classes_), self._seed)
        self._priors, self.costs_ = read_priors(self.priors, self.classes_), read_costs(self.costs, self.classes_)
        self._frozen = Frozen.fit(self._rows, columns, np.ones(len(columns.names), bool), self.estimator, self._seed)
        self.held_out_, self.held_out_accuracy_ = (
            (self._frozen.checked.codes, self._frozen.held_out),
            self._frozen.accuracy,
        )
        self._first_classes, self._taught, self._answers, self._lessons = self.classes_, values[:0], labels[:0], None
        self._use(unadapted(self._frozen, self._priors), self._frozen.held_out)
        return self if known.all() else self._adapt(values[~known])

    def adapt(self, X: Any) -> Self:
        return self._adapt(self._read(X))

    def _adapt(self, values: Array) -> Self:
        sample = values[np.random.default_rng(self._seed).permutation(len(values))[:FIELD_SAMPLE]]
        adaptation = adapt(self._frozen, sample, self._priors)
        proba = adaptation.rule.proba(sample)
        self._use(adaptation, proba)
        self._lessons = self._learn(np.ones(len(self._taught), bool))
        self.diagnosis_ = Diagnosis(
            max(adaptation.explanations, key=adaptation.explanations.__getitem__),
            adaptation.explanations,
            adaptation.steps,
            column_changes(self.columns_, self._rows.values, sample),
            (),
            self._widen(self._rows.shares),
            self._widen(proba.mean(axis=0)),
            float(np.mean(self._familiarity.strangeness(adaptation.rule.points(sample)) > 1)),
        )
        return self

    def _use(self, adaptation: Adaptation, proba: Array) -> None:
        self._adaptation = adaptation
        self._familiarity = Familiarity.learn(self._frozen.encoding.points(self._rows.values))
        self._threshold = least_confidence(proba.max(axis=1), self.max_error)

    def _read(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.columns_.read(X, type(self).__name__)

    def predict_proba(self, X: Any) -> Array:
        values = self._read(X)
        return self._proba(values, self._lessons)

    def _widen(self, proba: Array) -> Array:
        wide = np.zeros((*proba.shape[:-1], len(self.classes_)))
        wide[..., class_codes(self._first_classes, self.classes_)] = proba
        return wide

    def _proba(self, values: Array, lessons: Lessons | None) -> Array:
        rule = self._adaptation.rule

        def block(some: Array) -> Array:
            proba = self._widen(rule.proba(some))
            return proba if lessons is None else lessons.correct(rule.points(some), proba)

        return _by_blocks(block, values)

    def _learn(self, which: Array) -> Lessons | None:
        if not which.any():
            return None
        values, codes = self._taught[which], class_codes(self._answers[which], self.classes_)
        return Lessons.fit(self._adaptation.rule.points(values), self._proba(values, None), codes)

    def _untaught(self, values: Array) -> Array:
        taught = {row.tobytes() for row in self._taught}
        return np.array([row.tobytes() not in taught for row in values])

    def teach(self, X: Any, y: Any) -> Self:
        values = self._read(X)
        labels, known = read_labels(y, None, len(values))
        old = self.classes_
        self.classes_ = np.union1d(old, labels[class_codes(labels, old) < 0])
        kept = class_codes(old, self.classes_)
        costs = self.costs_.max() * (1 - np.eye(len(self.classes_)))
        costs[np.ix_(kept, kept)] = self.costs_
        self.costs_ = costs
        if hasattr(self, "diagnosis_"):
            shares = np.zeros((2, len(self.classes_)))
            shares[:, kept] = self.diagnosis_.labelled_shares, self.diagnosis_.field_shares
            self.diagnosis_ = replace(self.diagnosis_, labelled_shares=shares[0], field_shares=shares[1])
        self._taught, self._answers = np.r_[self._taught, values[known]], np.r_[self._answers, labels]
        self._lessons = self._learn(np.ones(len(self._taught), bool))
        return self

    def ask(self, X: Any, n: int = 10) -> Array:
        values = self._read(X)
        rows = np.random.default_rng(self._seed).permutation(len(values))[: max(1000, n)]
        rows = rows[self._untaught(values[rows])]
        return rows[
            most_telling(self._adaptation.rule.points(values[rows]), self._proba(values[rows], self._lessons), n)
        ]

    def draw_audit(self, X: Any, n: int, exclude: Any = None) -> tuple[Array, Array]:
        rng = np.random.default_rng([self._seed, len(self._taught)])
        return draw_audit(class_codes(self.predict(X), self.classes_), n, rng, exclude)

    def predict(self, X: Any) -> Array:
        proba = self.predict_proba(X)
        return self.classes_[(proba @ self.costs_).argmin(axis=1)]

    def decide(self, X: Any) -> Any:
        proba = self.predict_proba(X)
        risks = proba @ self.costs_
        decided = risks.argmin(axis=1)
        confidence = proba[np.arange(len(proba)), decided]
        strangeness = _by_blocks(self._familiarity.strangeness, self.embed(X))
        reason = reasons(confidence, risks.min(axis=1), strangeness, self._threshold, self.reject_cost)
        columns = {"decision": self.classes_[decided], "confidence": confidence, "rejected": reason != ""}
        return table_like(X, columns | {"reason": reason})

    def forecast(self, X: Any, audit: Any = None, audit_chances: Any = None) -> Forecast:
        values = self._read(X)
        proba = self._proba(values, self._lessons)
        decided = (proba @ self.costs_).argmin(axis=1)
        doubt = self._adaptation.doubt
        forecast = forecast_decisions(proba, decided, doubt, self.classes_, self.costs_, len(values), self._seed)
        if audit is None:
            return forecast
        labels, known = read_labels(audit, None, len(values))
        truth = np.full(len(values), -1)
        truth[known] = class_codes(labels, self.classes_) % (len(self.classes_) + 1)
        for row in np.flatnonzero(known & ~self._untaught(values)):
            others = np.array([taught.tobytes() != values[row].tobytes() for taught in self._taught])
            proba[row] = self._proba(values[[row]], self._learn(others))[0]
        decided = (proba @ self.costs_).argmin(axis=1)
        return audited_forecast(forecast, proba, decided, truth, audit_chances, self.costs_, self._seed)

    def embed(self, X: Any, corrected: bool = True) -> Array:
        """The rows as points in the model's own space, with or without the correction for the field."""
        values, rule = self._read(X), self._adaptation.rule
        return rule.points(values) if corrected else rule.frozen.encoding.points(values)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have a label."""
        decided = class_codes(self.predict(X), self.classes_)
        labels, known = read_labels(y, self.unlabelled, len(decided))
        weights = read_weights(sample_weight, len(decided))[known]
        return float(np.average(class_codes(labels, self.classes_) == decided[known], weights=weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self)
        archive.save(path, "model", vars(self))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def load(path: str | os.PathLike[str], estimator: Any = None) -> FieldClassifier:
    model = FieldClassifier()
    vars(model).update(archive.load(path, "model"))
    return model


def _by_blocks(function: Callable[[Array], Array], values: Array) -> Array:
    return np.concatenate(map_blocks(lambda rows: function(values[rows]), len(values), _BLOCK))
