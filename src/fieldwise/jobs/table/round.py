"""A run's model at work: it decides the field, draws the next sheet, and writes the report."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldwise.answers import Entry, Ledger
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.network import WORTH_IMITATING
from fieldwise.field.advice import BATCH, certifications, rows_for_caps, split_labels
from fieldwise.field.audit import probabilities_in_field
from fieldwise.frozen.side_by_side import side_by_side
from fieldwise.jobs import Listener
from fieldwise.jobs.cluster import decide_field
from fieldwise.jobs.decisions import Decided, decide_rows, true_classes, write_decisions
from fieldwise.jobs.folder import DECISIONS, EARLIER, HISTORY, MODEL, REPORT, SUMMARY, SUSPECTS, TO_LABEL
from fieldwise.jobs.outcomes.issued import Issue, Issued
from fieldwise.jobs.pipeline import Round, Stage
from fieldwise.jobs.rows.field import FieldRows
from fieldwise.jobs.table.details import Details, RowNames
from fieldwise.jobs.table.forecasts import Forecasts, forecasts
from fieldwise.jobs.table.known import KnownField
from fieldwise.jobs.table.learning import Learner
from fieldwise.jobs.table.outcome import Outcome
from fieldwise.jobs.table.sheet import sheet_columns
from fieldwise.report.page import write_report
from fieldwise.tables import csv_writer, write_csv

if TYPE_CHECKING:
    from fieldwise.field.classifier import FieldClassifier

_SAMPLED_A_SHORTLISTED = 60  # so few do not keep the sample from standing for the field


class TableRound(Round[Outcome]):
    def __init__(
        self,
        learner: Learner,
        known: KnownField,
        hidden: list[str],
        notes: list[str],
        ledger: Ledger,
        listener: Listener,
    ) -> None:
        self._known, self._hidden, self._ledger, self._listener = known, hidden, ledger, listener
        self._options = options = learner.options
        with listener.progress("Adapting to the field"):
            frozen = learner.frozen(known)
            details = Details(options.probabilities, options.explain, RowNames.of(frozen.labelled.table, options.id))
            self._field = replace(learner.field, details=details)
            before = None if frozen.model._model.is_guessed else self._accuracy(frozen.model)
            self._model = model = frozen.adapted(known, options.groups).taught(known)
            found, on_sample = self._judged(
                partial(forecasts, model, known, options.cold, options.level, learner.earlier.record)
            )
        self._outcome = Outcome(
            options, model, frozen.labelled, known, on_sample, found, before, learner.earlier, notes, Issued(ledger)
        )
        targets = certifications(found.field, options.target_accuracy, options.target_miss or {}, options.metric)
        asked, audit = split_labels(targets, rows_for_caps(model.caps_, found.field))
        self._n_asked = asked if options.ask is None else options.ask
        self._n_audit = audit if options.audit is None else options.audit
        self._askable = known.sample

    def decide(self, stage: Stage) -> None:
        """The rows most worth asking about are gathered on the way, if the sample is not the whole field."""
        outcome, known, field = self._outcome, self._known, self._field
        is_sampled, scheduler = len(known.sample) < known.size, outcome.options.scheduler
        if self._n_asked and is_sampled:
            field = replace(field, shortlisted=self._n_asked + len(known.sample) // _SAMPLED_A_SHORTLISTED)
        with csv_writer(stage(DECISIONS)) as write, self._listener.progress("Deciding rows", known.size) as advance:
            chunks = decide_field(self._model, field, scheduler) if is_sampled or scheduler else [outcome.on_sample]
            outcome.tally = write_decisions(write, self._issuing(chunks), field.id, known.labels, advance)
        if shortlist := outcome.tally.shortlist:
            self._askable = FieldRows.union([known.sample, shortlist.rows])

    def draw_audit(self, round: int, answered: Array) -> list[Entry]:
        known, rows = self._known, self._known.sample.table.rows
        if not self._n_audit or (taken := np.isin(rows, answered)).all():
            return []
        drawn, probabilities = self._model.draw_audit(known.sample.inputs, self._n_audit, np.flatnonzero(taken))
        pairs = zip(
            rows[drawn].tolist(), probabilities_in_field(probabilities, len(rows), known.size).tolist(), strict=True
        )
        return [Entry(row, None, probability, round, str(known.survey.whole)) for row, probability in pairs]

    def ask(self, passed: Array) -> list[int]:
        rows = self._askable.table.rows
        if not self._n_asked or not (free := ~np.isin(rows, passed)).any():
            return []
        with self._listener.progress("Choosing the rows to label"):
            n = min(self._n_asked, int(free.sum()))
            chosen, gain = self._model._questions(self._askable.inputs.filter(free), n, None)
            self._outcome.gain = gain() if n == BATCH else None
        return rows[free][chosen].tolist()

    def report(self, questions: list[Entry], stage: Stage) -> Outcome:
        outcome, earlier = self._outcome, self._outcome.earlier
        outcome.to_label = questions
        with self._listener.progress("Writing the report"):
            writes = [partial(write_report, stage(REPORT), outcome.findings), partial(self._model.save, stage(MODEL))]
            if earlier.model is not None and not earlier.is_kept:
                writes.append(partial(earlier.model.save, stage(EARLIER)))
            side_by_side(self._model._model.training, writes)
            if outcome.has_history:
                outcome.write_history(stage(HISTORY))
            stage(SUMMARY).write_text(outcome.json() + "\n", encoding="utf-8")
            write_csv(stage(TO_LABEL), sheet_columns(questions, self._askable, self._field, self._hidden))
            write_csv(stage(SUSPECTS), outcome.suspect_columns())
        return outcome

    def _issuing(self, chunks: Iterable[Decided]) -> Iterable[Decided]:
        """The ledger keeps the model's own decisions and its forecast, for outcomes to score."""
        found, issued = self._outcome.forecasts, self._outcome.issued
        issue = Issue.of(self._known.survey.whole.digest, found.model_unaudited or found.model)
        return issued.keeping(issue, self._known.sample, chunks) if issued.adding(issue) else chunks

    def _judged(self, forecast: Callable[[], Forecasts]) -> tuple[Forecasts, Decided]:
        """The forecasts and the sample's decisions. What later steps need of the model is worked out beside them."""
        model, sample, training = self._model, self._known.sample, self._model._model.training
        ahead: list[Callable[[], Any]] = [lambda: model._model.within_sources]
        if self._options.ask != 0:
            ahead += [each.prepare_questions for each in model._own.values() or [model._model]]
        if self._known.size >= WORTH_IMITATING:
            side_by_side(training, [partial(model.distil, sample.inputs), *ahead])
        found, on_sample, *_ = side_by_side(
            training, [forecast, partial(decide_rows, model, self._field, sample), *ahead]
        )
        return found, on_sample

    def _accuracy(self, model: "FieldClassifier") -> float | None:
        """On the sample's unanswered rows, if the field came with labels."""
        sample = self._known.sample
        if (truth := true_classes(self._field, sample, model.classes_)[0]) is None:
            return None
        known = (truth >= 0) & ~np.isin(sample.table.rows, self._known.answered.table.rows)
        right = class_codes(model.predict(sample.features), model.classes_) == truth
        return float(right[known].mean()) if known.any() else None
