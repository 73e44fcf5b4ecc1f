"""All that a classifier has learned, from labels, from the field and from answers. Each step gives a new model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from fieldwise.adaptation.adapt import Adaptation, likeliest
from fieldwise.adaptation.comparison import ENOUGH_ROWS
from fieldwise.adaptation.correction import Correction
from fieldwise.adaptation.diagnosis import Diagnosis, column_changes, frozen_steps
from fieldwise.adaptation.lost_columns import usable_columns
from fieldwise.adaptation.mixture import ClassMixture
from fieldwise.adaptation.own_field import has_lost_columns
from fieldwise.adaptation.rule import Rule
from fieldwise.core.arrays import Array, normalise, widened
from fieldwise.core.derived import Caching, Deferred
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.kernels.compiled import map_rows_in_blocks
from fieldwise.core.keys import occurrences, row_keys
from fieldwise.core.network import AT_ONCE, TESTED
from fieldwise.core.shares import tilt
from fieldwise.features.conversion import convert_values
from fieldwise.field.student import Student
from fieldwise.forecasting.caps import NO_AUDIT, Audited, Cap, within_caps
from fieldwise.forecasting.forecast import LEVEL, Forecast, forecast_decisions
from fieldwise.forecasting.novelty import Novelty
from fieldwise.forecasting.policy import Policy
from fieldwise.frozen.copies import are_distinctive
from fieldwise.frozen.experts.kernel_ridge import ANCHORS
from fieldwise.frozen.experts.trained import is_trained
from fieldwise.frozen.labelled import Labelled
from fieldwise.frozen.pool import Frozen
from fieldwise.frozen.side_by_side import own_threads
from fieldwise.frozen.training import FIELD_SAMPLE, Training
from fieldwise.sources.guided import Sources
from fieldwise.sources.history import Batch, bounded
from fieldwise.sources.pooling import pooled
from fieldwise.sources.renaming import find_renames
from fieldwise.teaching.answers import Answers, as_classes, hash_ids
from fieldwise.teaching.questions import choose
from fieldwise.teaching.sample import FieldSample
from fieldwise.teaching.teach import Teaching

MANY_COPIES = 0.3
_COPIES = (
    "About {:.0%} of these rows are labelled rows, whose labels the model repeats. Its figure for them lies between "
    "its accuracy on new rows and that of the labels, which it cannot know."
)
_SHOWN_OF_A_CLASS = 50
_ANSWERS_A_QUESTION = 50
_TYPICAL_ROWS = 100
_MANY_GUESSES = 0.05
_ANOTHER_FIELD = 5.0
_ANOTHER_SMALL_FIELD = 0.8  # a few rows cannot reach that misfit, however far they have moved


@dataclass(frozen=True)
class Model(Caching):
    whole: Frozen
    frozen: Frozen
    """The frozen model on all the columns, and on those that the field has."""
    answers: Answers
    adaptation: Adaptation | None = None
    from_answers: Deferred[Teaching] | None = None
    """It is learned when a row is first decided. A few more questions need only a part of it."""
    novelty: Novelty | None = None
    sample: FieldSample | None = None
    batches: tuple[Batch, ...] = ()
    """The earlier ones, from the first. `frozen` has learned from them too, and `answers` are for the latest field."""
    caps: tuple[Cap, ...] = ()
    audit: Audited = NO_AUDIT
    untaught: Answers | None = None
    """Audit rows that were drawn from within one class. They set caps, but would teach that it is everywhere."""
    sources: Sources | None = None
    """What the last field started from, for the next one to reuse. It is not stored."""
    student: Student | None = None
    """It decides the easy rows in the place of all the rest, which must stay as it was when that learned."""
    sample_size: ClassVar[int] = FIELD_SAMPLE
    """How many rows of a field it adapts to."""
    is_guessed: ClassVar[bool] = False
    """Whether guesses or the names of the classes stand in for labels."""

    @classmethod
    def fit(cls, training: Training) -> "Model":
        frozen = Frozen.fit(training)
        answers = Answers.none(len(frozen.usable), training.classes)
        return cls(frozen, frozen, answers, sources=Sources(frozen)).completed()

    def adapted(self, field: Array) -> "Model":
        """Adapt to this random sample of a field. If it is a new batch, the last one joins the earlier ones."""
        with own_threads(self.training):
            return self._adapted(field, None)

    def adapted_to_part(self, part: Array) -> "Model":
        """Adapt to one source of its own field, and keep all the answers."""
        winner = self.frozen if self._sample.adaptation.won_clearly else None
        with own_threads(self.training):
            return self.taught(self.answers.take(slice(0)))._adapted(part, winner).taught(self.answers)

    def _adapted(self, field: Array, winner: Frozen | None) -> "Model":
        batches, answers = self._carried_to(field)
        usable = usable_columns(self.training.rows.values, field, self.training.columns.is_text)
        sources = self._sources_for(batches, field, usable)
        frozen, adaptation = sources.adapt(field, usable, winner)
        model = Model(self.whole, frozen, answers, adaptation, batches=batches, sources=sources)
        return (model._no_less_sure() if batches else model).completed().taught(answers)

    def renames_since(self, earlier: "Model", given: Mapping[Any, Any]) -> dict[Any, Any]:
        """Today's names for those of an earlier model's classes that have others, as its labelled rows show."""
        old, new, known = earlier.training, self.training, earlier.classes.tolist()
        converted = convert_values(old.rows.values, old.columns, new.columns)
        before, after = (
            zip(row_keys(values).tolist(), training.classes[training.rows.codes].tolist(), strict=True)
            for values, training in ((converted, old), (new.rows.values, new))
        )
        in_use = {name for batch in earlier._all_batches for name in batch.answers.labels.tolist()}
        return find_renames(before, after, in_use, {name: given[name] for name in known if name in given})

    def remembering(self, earlier: "Model", renames: Mapping[Any, Any]) -> "Model":
        """With the batches and answers of a model that may have had other labelled rows."""
        convert = partial(convert_values, old=earlier.training.columns, new=self.training.columns)
        theirs = tuple(batch.converted(convert, self.classes, renames) for batch in earlier._all_batches)
        model = replace(self, batches=bounded(theirs + self.batches))
        return model if self.adaptation is None else model.adapted(self.adaptation.field)

    def with_batch(self, values: Array, labels: Array) -> "Model":
        """With one more earlier batch, for the next field: a random sample of it, and labels or None.

        Its labels take the place of any that it had for those rows.
        """
        known = labels.astype(bool)
        answers = Answers(
            values[known], as_classes(np.array(labels[known].tolist()), self.classes), hash_ids(None, known.sum())
        )
        batch = Batch.of(answers, values, self.proba, self.classes)
        others = (each for each in self.batches if not np.isin(each.answers.keys, batch.seen).all())
        # One key of no row says that it has more rows than its answers, so that no later field is taken for it.
        model = replace(self, batches=bounded((*others, replace(batch, seen=np.r_[np.uint64(0), batch.seen]))))
        overtaken = np.isin(self.answers.keys, answers.keys)
        return model.taught(self.answers.take(~overtaken)) if overtaken.any() else model

    def taught(self, answers: Answers) -> "Model":
        """With exactly these answers."""
        model = replace(self, answers=answers.in_order(), student=None, from_answers=None)
        if not len(answers):
            return model
        learn = partial(Teaching.learn, self._sample, model.answers, model.classes)
        return replace(model, from_answers=Deferred(work=learn))

    def distilled(self, sample: Array) -> "Model":
        """With a student, if one proves itself on this shuffled sample. Labelled rows show it the rare classes."""
        if len(sample) < 2 * TESTED or self.training.estimator is not None or self.frozen.encoding.vectors:
            return self
        rows = self.frozen.training.rows
        shown = [rows.values[rows.codes == code][:_SHOWN_OF_A_CLASS] for code in range(rows.n_classes)]
        values = np.vstack([sample, *shown, self.answers.values[:ANCHORS]])
        inputs, proba = map_rows_in_blocks(self._inputs, values), self._full_proba(values)
        return replace(self, student=Student.learn(inputs, proba, self._novelty, self.training.seed))

    def forecast(self, values: Array, judge: "Model", policy: Policy, n_rows: int, level: float = LEVEL) -> Forecast:
        """Forecast the decisions on `n_rows` rows from some random `values`. The `judge` is adapted to those."""
        proba = self.proba(values)
        belief, decided = proba if judge is self else judge.proba(values), policy.choose(proba)
        if (guessed := judge._unreadable(values) | self.training.columns.unreadable(values)).any():
            belief = np.where(guessed[:, None], judge._guess(belief[~guessed]), belief)
        uncertainty, seed = judge._latest.uncertainty, self.training.seed
        if any(cap.changed for cap in policy.caps) or not policy.errors_cost_one or guessed.mean() > _MANY_GUESSES:
            uncertainty = uncertainty.for_other_decisions()
        if (copies := self.share_of_copies(values)) > MANY_COPIES:
            claimed = float(belief[np.arange(len(decided)), decided].mean())
            unseen = claimed + copies * min(self.from_labels.accuracy - claimed, 0)
            uncertainty = uncertainty.reaching_down(claimed, unseen, _COPIES.format(copies))
        terms: dict[str, Any] = {"level": level, "scores": proba, "positive": policy.positive}
        forecast = forecast_decisions(belief, decided, uncertainty, self.classes, policy.costs, n_rows, seed, **terms)
        return within_caps(forecast, policy.caps) if judge is self else forecast

    def decide(self, values: Array, policy: Policy, *, with_proba: bool = False) -> dict[str, Array]:
        threshold = 0.0 if policy.max_error is None else policy.threshold(policy.confidence(self.typical_proba))
        proba, unfamiliar = (
            self._with_student(values) if self.student else (self.proba(values), self._unfamiliar(values))
        )
        return policy.decide(proba, threshold, unfamiliar, self._unreadable(values)) | (
            {"proba": proba} if with_proba else {}
        )

    def aimed(self, policy: Policy, metric: str) -> Policy:
        """With the decisions that are best by this metric in its field. A small one is eked out by held-out rows."""
        if (key := (metric, policy.positive)) not in self._losses:
            proba, held_out = self.typical_proba, self.widened(self.frozen.held_out)
            typical = np.vstack([proba, held_out[: max(_TYPICAL_ROWS - len(proba), 0)]])
            self._losses[key] = policy.aimed_at(metric, typical).loss
        return replace(policy, metric_loss=self._losses[key])

    def predict(self, values: Array, policy: Policy) -> Array:
        return map_rows_in_blocks(lambda some: self.classes[policy.choose(self.proba(some))], values, 2**15)

    def novelty_of(self, values: Array) -> Array:
        return map_rows_in_blocks(lambda some: self._novelty(self.points(some)), values)

    def interest(self, values: Array) -> Array:
        """Three figures a row, from which `screen.shortlist` picks."""
        with own_threads(self.training):
            return map_rows_in_blocks(self._sample.screen.given(self.answers), values, 4096)

    def questions(self, values: Array, weights: Array, n: int) -> tuple[Array, Array]:
        """The positions of at most `n` rows most worth labelling, and what they should gain on each wrong row.

        All the learners know better than the Gaussian process alone where the errors lie. But they take far longer to
        refit, which a few questions after very many answers do not repay.
        """
        with own_threads(self.training):
            errors = 1 - self._full_proba(values).max(axis=1) if len(self.answers) < _ANSWERS_A_QUESTION * n else None
            return choose(self._sample, self.answers, self.classes, values, weights, self.novelty_of(values), errors, n)

    def prepare_questions(self) -> None:
        """Do now the part of `questions` that depends on neither the rows nor the answers."""
        if self.sample:
            _ = self.sample.kernels

    def is_adapted_to(self, sample: Array) -> bool:
        """Whether this random sample could be from its field."""
        adaptation = self.adaptation
        return bool(adaptation and self._alike(adaptation.field, sample) and not has_lost_columns(self.frozen, sample))

    def share_of_copies(self, values: Array) -> float:
        """Of the rows that are labelled rows over again, and not by chance. It is exact if there are many."""
        labelled, keys = self.training.rows.values, row_keys(values[:FIELD_SAMPLE])
        if (share := float(np.isin(keys, row_keys(labelled)).mean())) <= MANY_COPIES:
            return share
        return float(np.isin(keys, row_keys(labelled[are_distinctive(labelled)])).mean())

    def with_shares(self, shares: Array) -> "Model":
        """With class weights under which each class has this share of the field, unless that is NaN."""
        assert self.adaptation is not None
        now, free = self.typical_proba.mean(axis=0), np.isnan(shares)
        wanted = np.where(free, now * (1 - np.nansum(shares)) / now[free].sum(), shares)
        if np.allclose(now, wanted, atol=1e-3):
            return self
        weights, rule = tilt(self.typical_proba, wanted), self.adaptation.rule
        if teaching := self.teaching:
            weighted = replace(teaching, calibration=teaching.calibration.weighted(weights))
            return replace(self, from_answers=Deferred(weighted), student=None)
        adaptation = replace(self.adaptation, rule=replace(rule, calibration=rule.calibration.weighted(weights)))
        return replace(self, adaptation=adaptation, student=None).completed()

    def completed(self) -> "Model":
        """With the parts that follow from the others."""
        adaptation, labelled = self.adaptation, self.frozen.encoding.points(self.frozen.checked.values)
        field = self.points(adaptation.field) if adaptation and len(adaptation.field) >= ENOUGH_ROWS else None
        sample = FieldSample(self.frozen, adaptation) if adaptation else None
        return replace(self, novelty=self.novelty or Novelty.learn(labelled, field), sample=sample)

    def proba(self, values: Array) -> Array:
        return self._with_student(values)[0] if self.student and len(values) else self._full_proba(values)

    def _with_student(self, values: Array) -> tuple[Array, Array]:
        """The rows' probabilities, and the mask of the unfamiliar ones. Those and the hard ones get the full model."""
        student = self.student
        assert student is not None
        said = map_rows_in_blocks(lambda some: student(self._inputs(some)), values, AT_ONCE)
        proba, unfamiliar = said[:, :-1], said[:, -1] == 0
        unfamiliar[unfamiliar] = self._unfamiliar(values[unfamiliar])
        answered = len(self.answers) > 0 and np.isin(row_keys(values), self.answers.keys)
        if len(hard := np.flatnonzero(np.isnan(proba[:, 0]) | unfamiliar | answered)):
            proba[hard] = self._full_proba(values[hard])
        return proba, unfamiliar

    def _inputs(self, values: Array) -> Array:
        return self.frozen.inputs(self.rule.corrections[0].aligned(values), np.float32)

    def _full_proba(self, values: Array) -> Array:
        teaching = self.teaching

        def block(some: Array) -> Array:
            proba = self.widened(self.rule.proba(self.frozen, some))
            if teaching is None:
                return proba
            return teaching.recall(teaching.proba(self._sample, some, proba), some, self.answers, self.classes)

        return map_rows_in_blocks(block, values)

    def out_of_fold_proba(self, values: Array, codes: Array) -> Array:
        """Probabilities for rows of these classes, each from a model that was not taught that row's label."""
        proba, keys = self.proba(values), row_keys(values)
        if self.teaching is None or not occurrences(keys, self.answers.keys).any():
            return proba
        model = self if self.teaching.held_out is not None else self.taught(self.answers)
        assert model.teaching is not None and model.teaching.held_out is not None
        taught = zip(model.answers.keys, class_codes(model.answers.labels, self.classes), strict=True)
        by_key = dict(zip(model.answers.keys, model.teaching.held_out(), strict=True))
        by_answer = dict(zip(taught, model.teaching.held_out(), strict=True))
        for row, (key, code) in enumerate(zip(keys, codes, strict=True)):
            proba[row] = by_answer.get((key, code), by_key.get(key, proba[row]))
        return proba

    def held_values(self) -> list[Array]:
        """Every matrix of rows that a later step may hand to the user's own pipeline."""
        rows: list[Labelled | Answers | Batch | None]
        rows = [self.training.rows, self.frozen.training.rows, self.answers, self.untaught]
        rows += [part for batch in self.batches for part in (batch, batch.answers)]
        field = [self.adaptation.field] if self.adaptation else []
        return [each.values for each in rows if each is not None] + field

    def points(self, values: Array) -> Array:
        return self.rule.points(self.frozen, values)

    def widened(self, table: Array) -> Array:
        """A table over the labelled classes, with zeros for those that only answers have named."""
        return widened(table, self._labelled_codes, len(self.classes))

    @property
    def teaching(self) -> Teaching | None:
        return self.from_answers() if self.from_answers else None

    @property
    def training(self) -> Training:
        return self.whole.training

    @property
    def from_labels(self) -> Frozen:
        """The frozen model that has learned from the labelled rows alone, as they were given."""
        return self.frozen if self.frozen.training is self.training else self.whole

    @cached_property
    def within_sources(self) -> Frozen:
        """The frozen model of the labelled rows, validated so that no row counts as wrong for its source's style."""
        return self._sources_of(self.whole).within

    @property
    def labelled_values(self) -> Array:
        """Those of the labelled rows, on the scale to which the field is brought."""
        return (self.training if self.batches else self.frozen.training).rows.values

    @cached_property
    def classes(self) -> Array:
        learned = self.frozen.training.classes
        return np.union1d(learned, self.answers.labels) if len(self.answers) else learned

    @cached_property
    def rule(self) -> Rule:
        return Rule((Correction.none(self.frozen),), np.ones(1)) if self.adaptation is None else self.adaptation.rule

    @cached_property
    def typical_proba(self) -> Array:
        """Probabilities such as new rows will get."""
        if self.adaptation is None:
            return self.rule.corrections[0].weigh(self.frozen.held_out)
        return self.proba(self.adaptation.field)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        assert self.adaptation is not None
        training, adaptation, dropped = self.training, self.adaptation, self.frozen.dropped
        points, first = self.points(adaptation.field), class_codes(training.classes, self.classes)
        tested = Diagnosis(
            moved=likeliest(self._latest.explanations),
            explanations={str(name): weight for name, weight in self._latest.explanations.items()},
            steps=(*frozen_steps(self.frozen), *adaptation.steps),
            columns=column_changes(training.columns, training.rows.values[:5000], adaptation.field),
            dropped=dropped,
            labelled_shares=widened(training.rows.shares, first, len(self.classes)),
            field_shares=self.typical_proba.mean(axis=0),
            unfamiliar=float(np.mean(self._novelty(points) > 1)),
            new_class_shares=self._novelty.new_clusters(points),
        )
        if tested.moved != "nothing":
            return tested
        policy = Policy(self.classes, 1 - np.eye(len(self.classes)))
        forecast = self.forecast(adaptation.field, self, policy, len(adaptation.field))
        return tested.with_shares(forecast.shares, forecast.share_intervals)

    def _alike(self, known: Array, sample: Array) -> bool:
        """Whether the sample could be from the same field as the known rows."""
        if np.array_equal(known, sample, equal_nan=True):
            return True
        known, points = (self.whole.encoding.points(rows) for rows in (known[:1000], sample))
        limit = _ANOTHER_FIELD if len(sample) >= ENOUGH_ROWS else _ANOTHER_SMALL_FIELD
        return ClassMixture(known, np.ones((len(known), 1))).compare(points).misfit < limit

    def _no_less_sure(self) -> "Model":
        """Where the classes have not moved, earlier batches only add to what the labelled rows alone would forecast."""
        if (own := self.adaptation) is None or likeliest(own.explanations) == "classes":
            return self
        restricted, field = self.whole.restricted(self.frozen.usable), own.field
        if self.sources is None or self.sources.shift(restricted, field).moved:
            return self
        frozen, plain = Sources(restricted).adapt(field, self.frozen.usable)
        if likeliest(plain.explanations) not in ("nothing", "shares"):
            return self
        sure, as_sure = (
            rule.proba(by, field).max(axis=1).mean() for rule, by in ((own.rule, self.frozen), (plain.rule, frozen))
        )
        return replace(
            self, adaptation=replace(own, uncertainty=own.uncertainty.no_wider_than(sure, plain.uncertainty, as_sure))
        )

    def _sources_for(self, batches: tuple[Batch, ...], field: Array, usable: Array) -> Sources:
        if batches:
            return Sources(self.whole, pooled(self.training, batches, self.whole.encoding, field), usable)
        return self._sources_of(self.whole.restricted(usable))

    def _sources_of(self, frozen: Frozen) -> Sources:
        """With no batches. Those of the last field are reused if they are the same."""
        kept = self.sources
        return kept if kept and not kept.pooled and kept.from_labels is frozen else Sources(frozen)

    def _carried_to(self, field: Array) -> tuple[tuple[Batch, ...], Answers]:
        """The batches that differ from this field, and the answers that belong to it."""
        if not self.batches and not len(self.answers):
            return (), self.answers
        batches, here = [], [self.answers.take(slice(0))]
        for batch in self._all_batches:
            again = batch.may_be(field) and self._alike(batch.values, field)
            ours = np.isin(batch.answers.keys, row_keys(field)) & ~batch.has_twins
            ours |= again or len(batch.values) < ENOUGH_ROWS or is_trained(self.training.estimator)
            here.append(batch.answers.take(ours))
            if not ours.all():
                batches.append(replace(batch, answers=batch.answers.take(~ours)))
        return bounded(tuple(batches)), Answers.joined(here)

    @cached_property
    def _all_batches(self) -> tuple[Batch, ...]:
        """With the latest field, if it was given answers."""
        if self.adaptation is None or not len(self.answers):
            return self.batches
        return (*self.batches, Batch.of(self.answers, self.adaptation.field, self.proba, self.classes))

    @cached_property
    def _losses(self) -> dict[tuple[str, int | None], Array]:
        return {}

    @cached_property
    def _labelled_codes(self) -> Array:
        return class_codes(self.frozen.training.classes, self.classes)

    @cached_property
    def _novelty(self) -> Novelty:
        assert self.novelty is not None
        return self.novelty.including(self.points(self.answers.values))

    def _unfamiliar(self, values: Array) -> Array:
        return map_rows_in_blocks(lambda some: self._novelty.unfamiliar(self.points(some)), values)

    def _guess(self, readable: Array) -> Array:
        """The class shares, from the probabilities of the rows that can be read, and as many as are labelled."""
        return normalise(readable.sum(axis=0) + len(self.frozen.checked) * self.widened(self.frozen.shares))

    def _unreadable(self, values: Array) -> Array:
        """Answers may have taught other columns than the labelled rows did, and then only the confidence can tell."""
        if self.batches or len(self.answers):
            return np.zeros(len(values), bool)
        return self.whole.readability.unreadable(values, self.frozen.usable)

    @property
    def _sample(self) -> FieldSample:
        assert self.sample is not None
        return self.sample

    @property
    def _latest(self) -> Teaching | Adaptation:
        return self.teaching or self._sample.adaptation
