"""A model for which guesses, or the names of the classes, stand in for most labels or all.

It learns from the field itself, so each step fits it anew. `whole` holds just the rows that came with a label, which
may be none. `frozen` decides, and its rows are all the true labels and then some field rows with imputed classes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from fieldwise.adaptation.adapt import Adaptation, embedding_for
from fieldwise.adaptation.comparison import ENOUGH_ROWS
from fieldwise.adaptation.correction import Correction
from fieldwise.adaptation.diagnosis import SUMMARIES, Diagnosis, Moved, Step, column_changes
from fieldwise.adaptation.lost_columns import usable_columns
from fieldwise.adaptation.rule import Rule
from fieldwise.core.arrays import Array, normalise, widened
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.kernels.compiled import map_rows_in_blocks
from fieldwise.core.keys import row_keys
from fieldwise.field.model import Model
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.training import FIELD_SAMPLE, Training
from fieldwise.guesses.accuracy import GuessSource, judge_sources
from fieldwise.guesses.consensus import Consensus
from fieldwise.guesses.expert import GuessExpert, Lesson, Study, held_out_at
from fieldwise.guesses.forecast import uncertainty_of
from fieldwise.guesses.training import GUESS_SAMPLE
from fieldwise.sources.history import Batch
from fieldwise.teaching.answers import Answers
from fieldwise.teaching.sample import FieldSample
from fieldwise.teaching.teach import recalled

_IMPUTED_ROWS, _IMPUTED = 600, -1  # their number, and the fold that marks them
_BLOCK = 8192


class _Unlabelled(Diagnosis):
    @property
    def summary(self) -> str:
        return "It has learned from the field itself. There are no labelled rows to compare that with."


@dataclass(frozen=True)
class GuessedModel(Model):
    sample_size = GUESS_SAMPLE
    is_guessed = True

    @classmethod
    def start(cls, training: Training, field: Array | None) -> "GuessedModel":
        return cls._learned(training, field, (), Answers.none(training.columns.width, training.classes))

    def adapted(self, field: Array) -> "GuessedModel":
        return self._learned(self.training, field, *self._carried_to(field))

    def taught(self, answers: Answers) -> "GuessedModel":
        model = self._learned(self.training, self._field, self.batches, answers, self)
        return replace(model, caps=self.caps, audit=self.audit, untaught=self.untaught)._keeping(model._study)

    def remembering(self, earlier: Model, renames: Mapping[Any, Any]) -> Model:
        model = super().remembering(earlier, renames)
        return model if model.adaptation else model.taught(model.answers)

    def distilled(self, sample: Array) -> "GuessedModel":
        """A network would not see the guesses."""
        return self

    def completed(self) -> Model:
        model = super().completed()
        if model.adaptation is None:
            return model
        fewer = replace(model.adaptation, field=model.adaptation.field[:FIELD_SAMPLE])
        return replace(model, sample=FieldSample(self.frozen, fewer))

    def out_of_fold_proba(self, values: Array, codes: Array) -> Array:
        """For labelled rows as well as for answers."""
        proba = self.proba(values)
        found, held_out = held_out_at(values, *self._true)
        proba[found] = self._weighed(held_out)
        return proba

    def sources_of_guesses(self, values: Array | None, level: float) -> dict[str, GuessSource]:
        """On these rows, or else on its sample of the field."""
        if values is None:
            values = self.adaptation.field if self.adaptation else self.training.rows.values
        belief = self.out_of_fold_proba(values, np.empty(0))
        if self.adaptation and not len(self._true[0]):  # nothing has calibrated it, so the forecast does
            confidence, shares = float(belief.max(axis=1).mean()), belief.mean(axis=0)
            median, chance = self.adaptation.uncertainty.accuracy_at(confidence, 0.0), shares[belief.argmax(1)].mean()
            belief = shares + (belief - shares) * np.clip((median - chance) / (confidence - chance + 1e-9), 0, 1)
        names, panel = self.training.columns.guesses, self.expert.consensus.panel
        return judge_sources(names, panel, values, belief, *self._true, level)

    @property
    def expert(self) -> GuessExpert:
        (expert,) = self.frozen.experts
        assert isinstance(expert, GuessExpert)
        return expert

    @property
    def from_labels(self) -> Frozen:
        return self.whole

    @property
    def within_sources(self) -> Frozen:
        return self.whole

    @property
    def labelled_values(self) -> Array:
        return self.training.rows.values

    @cached_property
    def diagnosis(self) -> Diagnosis:
        assert self.adaptation is not None
        training, field, shares = self.training, self.adaptation.field, self.typical_proba.mean(axis=0)
        rows, first = training.rows, class_codes(training.classes, self.classes)
        changes = column_changes(training.columns, rows.values[:5000] if len(rows) else field, field)
        return (Diagnosis if len(rows) else _Unlabelled)(
            moved=self.adaptation.moved,
            explanations={str(name): weight for name, weight in self.adaptation.explanations.items()},
            steps=self.adaptation.steps,
            columns=tuple(
                replace(each, unknown=0.0) if each.name in training.columns.guesses else each for each in changes
            ),
            dropped=training.columns.names_of(training.columns.is_feature & ~self.frozen.usable),
            labelled_shares=widened(rows.shares, first, len(shares)) if len(rows) else shares,
            field_shares=shares,
            unfamiliar=float(np.mean(self._novelty(self.points(field)) > 1)),
        )

    @classmethod
    def _learned(
        cls,
        training: Training,
        field: Array | None,
        batches: tuple[Batch, ...],
        answers: Answers,
        last: "GuessedModel | None" = None,
    ) -> "GuessedModel":
        """The `last` model, if it was for the same field, has parts that need not be learned again."""
        answers = answers.in_order()
        known = _with_answers(training, Answers.joined([*(batch.answers for batch in batches), answers]))
        last = last if last and np.array_equal(last.classes, known.classes) else None
        study = last._study if last else _study_of(training, known, field)
        usable, encoding = _usable(training, field), study.consensus.space.encoding
        lesson = Lesson.learn(study, known, usable)

        rows, held_out = _with_imputed(known.rows, lesson, study.values, training.seed)
        experts = (lesson.expert,), np.ones(1)
        frozen = Frozen(replace(known, rows=rows), usable, encoding, (), *experts, np.arange(len(rows)), held_out)
        own = held_out_at(training.rows.values, known.rows, lesson.held_out)[1]
        own = normalise(own[:, class_codes(training.classes, known.classes)])
        whole = Frozen(training, usable, encoding, (), (), np.empty(0), np.arange(len(own)), own)
        model = cls(whole, frozen, answers, novelty=last.novelty if last else None, batches=batches)
        if field is not None:
            described = usable if len(encoding.used) else ~training.columns.is_feature
            embedding = (
                last.adaptation.embedding if last and last.adaptation else embedding_for(frozen, field, described)
            )
            uncertainty = uncertainty_of(study, lesson, known.rows, len(answers))
            parts = uncertainty, model._explanations(field), _steps(training, lesson), None, None
            model = replace(model, adaptation=Adaptation(field, embedding, _plain_rule(frozen), *parts))
        completed = model.completed()
        assert isinstance(completed, GuessedModel)
        return completed._keeping(study)

    def _explanations(self, field: Array) -> dict[Moved, float]:
        labelled = self.training.rows.values
        moved = "population" if len(labelled) >= ENOUGH_ROWS and not self._alike(field, labelled[:1000]) else "nothing"
        return {name: float(name == moved) for name in SUMMARIES}

    def _full_proba(self, values: Array) -> Array:
        certain = self._certain
        return map_rows_in_blocks(
            lambda some: recalled(
                self._weighed(softmax(self.expert.scores(some), axis=1)),
                some,
                certain.keys,
                certain.labels,
                self.classes,
            ),
            values,
            _BLOCK,
        )

    def _weighed(self, proba: Array) -> Array:
        """By any known shares. The rule does nothing else here."""
        return self.rule.calibration(self.rule.corrections[0].weigh(proba))

    def _unreadable(self, values: Array) -> Array:
        """A guess may be all that a row has."""
        return np.zeros(len(values), bool)

    def _keeping(self, study: Study) -> "GuessedModel":
        vars(self)["_study"] = study
        return self

    @property
    def _field(self) -> Array | None:
        return self.adaptation.field if self.adaptation else None

    @cached_property
    def _study(self) -> Study:
        return _study_of(self.training, self.frozen.training, self._field)

    @cached_property
    def _true(self) -> tuple[Labelled, Array]:
        """The rows with a true label, and their held-out probabilities."""
        rows = self.frozen.training.rows
        return rows.take(rows.folds != _IMPUTED), self.frozen.held_out[rows.folds != _IMPUTED]

    @cached_property
    def _certain(self) -> Answers:
        """Those that have no twin that could be of another class."""
        rows, field = self._true[0], self.adaptation.field if self.adaptation else self._true[0].values
        known = Answers(rows.values, self.classes[rows.codes], np.zeros(len(rows), np.uint32))
        return known.take(~known.may_have_twins(known.keys, field) & (len(self.frozen.encoding.used) > 0))


def _plain_rule(frozen: Frozen) -> Rule:
    return Rule((Correction.none(frozen),), np.ones(1))


def _usable(training: Training, field: Array | None) -> Array:
    columns, labelled = training.columns, training.rows.values
    if field is None or not len(labelled):
        return columns.is_feature
    return columns.is_feature & usable_columns(labelled, field, columns.is_text)


def _study_of(training: Training, known: Training, field: Array | None) -> Study:
    """On the field and the labelled rows, whose labels it does not see."""
    labelled = training.rows.values[:FIELD_SAMPLE]
    values = labelled if field is None else np.r_[field, labelled[~np.isin(row_keys(labelled), row_keys(field))]]
    return Study(*Consensus.learn(known, values, _usable(training, field)))


def _with_answers(training: Training, answers: Answers) -> Training:
    """An answer for a labelled row corrects its label. A new class gets the share of its answers in any priors."""
    if not len(answers):
        return training
    classes, rows = np.union1d(training.classes, answers.labels), training.rows
    first, rows = class_codes(training.classes, classes), rows.take(~np.isin(row_keys(rows.values), answers.keys))
    codes = np.r_[first[rows.codes], class_codes(answers.labels, classes)]
    groups = (
        None if rows.groups is None else np.r_[rows.groups, rows.groups.max(initial=0) + 1 + np.arange(len(answers))]
    )
    values, weights = np.r_[rows.values, answers.values], np.r_[rows.weights, np.ones(len(answers))]
    rows, priors = Labelled.gather(values, codes, weights, groups, len(classes), training.seed), training.priors
    if priors is not None:
        priors = normalise(widened(priors, first, len(classes)) + rows.shares * ~np.isin(classes, training.classes))
    return replace(training, classes=classes, rows=rows, priors=priors)


def _with_imputed(rows: Labelled, lesson: Lesson, values: Array, seed: int) -> tuple[Labelled, Array]:
    """The labelled rows, and sampled ones with classes drawn from their probabilities. Also those of them all."""
    rng, free = np.random.default_rng(seed), np.flatnonzero(~np.isin(row_keys(values), row_keys(rows.values)))
    proba = lesson.proba[some := rng.permutation(free)[:_IMPUTED_ROWS]]
    drawn = rng.multinomial(1, proba).argmax(axis=1) if len(some) else some
    parts = np.r_[rows.values, values[some]], np.r_[rows.codes, drawn], np.r_[rows.weights, np.ones(len(some))]
    folds = np.r_[rows.folds, np.full(len(some), _IMPUTED)]
    return Labelled(*parts, folds, None, rows.n_classes), np.r_[lesson.held_out, proba]


def _steps(training: Training, lesson: Lesson) -> tuple[Step, ...]:
    source, n_labels = "guesses" if training.columns.guesses else "class names", len(lesson.held_out)
    is_useless = lesson.useless > 0.5
    reason = "The true labels show them to be of little use." if is_useless else "No true label has tested them."
    reason = "The true labels bear them out." if n_labels and not is_useless else reason
    return (Step(f"learn from the {source}", not is_useless, reason),)
