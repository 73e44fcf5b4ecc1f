"""Run each caller of the meta-model on a task, as a user would, and keep the evidence with the truth."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from fieldwise.checking.check import check
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.inputs.partitions import sample_positions
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.policy import Policy
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.tracking.stream import Stream
from training.examples import NOT_SCORED, Example, Recorder
from training.tables import has_items
from training.tasks import Field, Task, stream_of, with_another_rule

_USUAL_FIELD = 900  # rows. A larger one takes longer, and gets many answers
_OWN = LogisticRegression(max_iter=40), RandomForestClassifier(15), DecisionTreeClassifier(), GaussianNB()
_SCORERS = (
    LogisticRegression(max_iter=40),
    ExtraTreesClassifier(25),
    GaussianNB(var_smoothing=0.01),
    KNeighborsClassifier(3),
)


@dataclass
class Callers:
    task: Task
    recorder: Recorder
    rng: np.random.Generator

    def __post_init__(self) -> None:
        labelled, rng = self.task.labelled, self.rng
        own = _OWN[rng.integers(len(_OWN))] if rng.random() < 0.06 and not has_items(labelled.table) else None
        self.model = FieldClassifier(own, random_state=int(rng.integers(1000)))
        self.model.fit(labelled.X, labelled.y, groups=labelled.table["domain"] if self.task.grouped else None)

    def adapt(self, field: Field, model: FieldClassifier, caller: str = "adapt") -> Iterator[Example]:
        """Adapts the model."""
        self.recorder.taken()
        model.adapt(field.X)
        truth = class_codes(field.y, model._model.frozen.training.classes)[self._sampled(field)]
        for evidence in self.recorder.taken():
            if evidence.proba.shape[1] == len(truth):
                yield Example.of(
                    "sources" if "sources: count" in evidence.features else caller, field.kind, evidence, truth
                )

    def with_given_shares(self, field: Field) -> Iterator[Example]:
        """They are about right, as a user's would be."""
        counts = pd.Series(field.y).value_counts().reindex(self.model.classes_, fill_value=0)
        priors = counts * np.exp(self.rng.normal(0, 0.15, len(counts))) + 0.5
        model = FieldClassifier(priors=priors.to_numpy(), random_state=self.model.random_state)
        yield from self.adapt(field, model.fit(self.task.labelled.X, self.task.labelled.y))

    def teach(self, field: Field, model: FieldClassifier) -> Iterator[Example]:
        """Rounds of asked and random answers to an adapted model. A few may be wrong."""
        rng, told, labels = self.rng, np.zeros(len(field.table), bool), field.y.copy()
        wrong = rng.random(len(labels)) < 0.1 * (rng.random() < 0.05)
        labels[wrong], asked = rng.permutation(labels)[wrong], rng.choice([0, 0.6, 0.6, 1])
        totals = np.exp(rng.normal(3.6 if len(told) <= _USUAL_FIELD else 5.8, 1.2, 2)).clip(1, 0.7 * len(told))
        for total in np.sort(totals.astype(int)):
            if (n_new := total - told.sum()) > 0:
                asked *= n_new < 200
                rows = model.ask(field.X, round(asked * n_new)) if round(asked * n_new) else np.empty(0, int)
                rows = np.r_[rows, rng.permutation(np.setdiff1d(np.flatnonzero(~told), rows))[: n_new - len(rows)]]
                told[rows] = True
                model.teach(field.X.iloc[rows], labels[rows])
                self.recorder.taken()
                model.predict_proba(field.X[:1])
                truth = np.where(told, NOT_SCORED, class_codes(field.y, model.classes_))[self._sampled(field)]
                yield from (Example.of("teach", field.kind, each, truth) for each in self.recorder.taken()[:1])

    def check(self, fields: list[Field]) -> Iterator[Example]:
        """From the scores of some other model."""
        frozen, rng = self.model._model.frozen, self.rng
        rows = frozen.training.rows.take(slice(1500))
        points = frozen.encoding.points(rows.values)
        if len(rows) < 10 or np.sort(np.bincount(rows.codes))[-2] < 2:
            return
        scorer = _SCORERS[rng.choice(len(_SCORERS), p=[0.4, 0.4, 0.1, 0.1])]
        held_out = cross_val_predict(scorer, points, rows.codes, cv=PredefinedSplit(rows.folds), method="predict_proba")
        scorer.fit(points, rows.codes)
        for field in fields:
            scores = scorer.predict_proba(frozen.encoding.points(self.model.columns_.read(field.X)))
            truth = class_codes(field.y, self.model.classes_)
            priors = np.bincount(truth[truth >= 0], minlength=rows.n_classes) + 0.5 if rng.random() < 0.06 else None
            self.recorder.taken()
            if rng.random() < 0.1:
                own = held_out.argmax(axis=1), scores.argmax(axis=1)
                check(held_out.max(axis=1), rows.codes, scores.max(axis=1), decisions=own, priors=priors)
            else:
                check(held_out, rows.codes, scores, priors=priors)
            decided = scores.argmax(axis=1) if rng.random() < 0.65 else None
            yield Example.of("check", field.kind, self.recorder.taken()[0], truth, decided)

    def track(self) -> Iterator[Example]:
        """The window of a stream at a few moments. An operator may correct some of the errors."""
        field, rng, classes = stream_of(self.task, self.rng), self.rng, self.model.classes_
        values, truth = self.model.columns_.read(field.X), class_codes(field.y, classes)
        stream, policy = Stream.start(self.model._model.frozen, None), Policy(classes, 1 - np.eye(len(classes)))
        checked, window = rng.choice([0, 0.05], p=[0.85, 0.15]), np.zeros(len(stream.shown), int)
        ends = np.unique(np.r_[rng.integers(5, 200), np.arange(len(truth), 250, -300)].clip(max=len(truth)))
        for rows in np.split(np.arange(len(truth)), ends)[:-1]:
            wrong = stream.track(values[rows], None, policy)["decision"] != field.y[rows]
            window[rows % len(window)] = truth[rows]
            self.recorder.taken()
            stream.uncertainty()
            yield Example.of("track", field.kind, self.recorder.taken()[0], window[: stream.rows])
            if len(told := rows[wrong & (truth[rows] >= 0) & (rng.random(len(rows)) < checked)]):
                stream.teach(values[told], classes[truth[told]], policy)

    def all(self, wanted: set[str]) -> Iterator[Example]:
        rng, fields = self.rng, list(self.task.fields(self.rng))
        for field in fields:
            yield from self.adapt(field, model := copy(self.model))
            if (
                "teach" in wanted
                and len(field.table) >= 50
                and rng.random() < (0.55 if len(field.table) <= _USUAL_FIELD else 0.3)
            ):
                same_rule = rng.random() >= 0.2
                yield from self.teach(field if same_rule else with_another_rule(field, rng), model)
                if same_rule and field is not fields[-1] and rng.random() < 0.15:  # a next batch, after these answers
                    yield from self.adapt(fields[-1], model)
        if fields and rng.random() < 0.06:
            yield from self.with_given_shares(fields[rng.integers(len(fields))])
        if "check" in wanted and rng.random() < 0.3:
            yield from self.check(fields)
        if "track" in wanted and rng.random() < 0.3 and len(self.task.rest) >= 100:
            yield from self.track()

    def _sampled(self, field: Field) -> np.ndarray:
        return sample_positions(len(field.table), FIELD_SAMPLE, self.model._model.training.seed)
