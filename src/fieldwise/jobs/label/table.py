"""Label the field of a `run`, or one that has no labels yet."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.answers import Entry
from fieldwise.core.inputs.partitions import sample_positions
from fieldwise.features.encoder_choice import EncoderHints
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.record import Record
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.jobs.label.items import Item, PixelGrid, RowItems
from fieldwise.jobs.label.job import Lesson, Listed, suspect
from fieldwise.jobs.label.ranges import usual_values
from fieldwise.jobs.pipeline import run_round
from fieldwise.jobs.rows.field import FieldRows
from fieldwise.jobs.run import TableJob
from fieldwise.jobs.summary import Summary
from fieldwise.jobs.table.cold_start import names_two_classes
from fieldwise.jobs.table.forecasts import forecasts
from fieldwise.jobs.table.known import KnownField
from fieldwise.jobs.table.learning import Fitted
from fieldwise.jobs.table.sheet import shown_columns
from fieldwise.tables import LabelledTable
from fieldwise.tables.spool import Spool
from fieldwise.teaching.questions import first_questions

# In a job that began with no labels:
_FIRST_QUESTIONS, _BEFORE_AUDIT = 20, 30  # about the clusters, and in all
_SPARE_QUESTIONS = 200  # for a field in which a second class is slow to turn up
_TYPICAL_ROWS = 2000


class TableItems:
    def __init__(self, job: TableJob) -> None:
        self.job, self._options, known, field = job, job.options, job.known, job.learner.field
        self.title, self.size = (job.options.field or job.options.labelled).name, known.size
        self.miss_rates, self.metric = dict(job.options.target_miss or {}), job.options.metric
        shown, grid = shown_columns(known.held, field, job.hidden), PixelGrid.find(known.sample.features)
        self._items = RowItems(known.held, field.columns, shown, field.id, grid)
        self._adapted: Fitted | None = None
        self._learned_from, self.n_labelled = job.labelled_keys, len(job.labelled_keys)

    def random_rows(self) -> Iterator[int]:
        rng = np.random.default_rng([self._options.seed, self.size, 1])
        return iter(rng.permutation(self.job.known.sample.table.rows).tolist())

    def learn(self, answers: Sequence[Entry]) -> Lesson:
        known, is_cold = self.job.known.with_answers(answers), self._options.cold
        first = self._clusters if is_cold else []
        if is_cold and not names_two_classes(answers):
            return _NoModel(first)
        if (labelled_keys := self.job.labelled_keys) is not self._learned_from:
            self._relearn([label for _, label in labelled_keys])
            self._learned_from = labelled_keys
        if is_cold or self._adapted is None:
            self._adapted = self.job.learner.frozen(known).adapted(known, self._options.groups)
        model, labelled = self._adapted.taught(known), self._adapted.labelled
        record = self.job.learner.earlier.record
        return _TableLesson(model, known, labelled, self._items, first[:_FIRST_QUESTIONS], is_cold, record)

    def item(self, row: int, side: int) -> Item:
        if row > 0:
            return self._items.item(int(np.searchsorted(self._items.rows.table.rows, row)), side)
        assert self._adapted is not None
        labelled = self._adapted.labelled
        return replace(self._items, rows=FieldRows(labelled.table, labelled.features)).item(-1 - row, side)

    def labelled(self, row: int) -> tuple[int, str]:
        return self.job.labelled_keys[-1 - row]

    def named(self, text: str) -> str:
        return text

    def finish(self, target: float | None) -> Summary:
        """The files are read afresh, as a labelled row may have been corrected meanwhile."""
        options, folder = replace(self._options, answers=(), rename=None, target_accuracy=target), self.job.folder
        with self.job.ledger.transaction(), Spool(folder.path) as spool:
            outcome = run_round(TableJob(options, folder, self.job.ledger, spool, takes_typed=True))
        return Summary(str(outcome))

    def _relearn(self, labels: list[str]) -> None:
        """With the same columns, as the field has been read by them."""
        learner, known = self.job.learner, self.job.known
        labelled = replace(learner.frozen(known).labelled, labels=np.array(labels, object))
        hints = EncoderHints(self._options.encoder, {}, learner.field.columns)
        fitted = Fitted.of(labelled, self._options, hints, learner.descriptions, learner.guided)
        learner.earlier.carried_to(fitted.model, self.job.ledger.renamed)
        self._adapted = fitted.adapted(known, self._options.groups)

    @cached_property
    def _clusters(self) -> list[int]:
        sample, columns = self.job.known.sample, self.job.learner.field.columns
        sample = sample.take(sample_positions(len(sample), FIELD_SAMPLE, self._options.seed))
        return sample.table.rows[first_questions(columns.read(sample.features), columns, _SPARE_QUESTIONS)].tolist()


class _NoModel(Lesson):
    wants_audit = False

    def __init__(self, clusters: list[int]) -> None:
        self._clusters = clusters

    def questions(self, n: int, passed: Collection[int]) -> list[int]:
        return [row for row in self._clusters if row not in passed][:n]


class _TableLesson(Lesson):
    def __init__(
        self,
        model: FieldClassifier,
        known: KnownField,
        labelled: LabelledTable,
        items: RowItems,
        clusters: list[int],
        is_cold: bool,
        record: Record,
    ) -> None:
        self._model, self._known, self._labelled, self._is_cold = model, known, labelled, is_cold
        self._record = record
        self._first = [row for row in clusters if row not in known.labels]
        self.caps, self.wants_audit = model.caps_, len(known.answers) >= _BEFORE_AUDIT * is_cold
        drawn = {*items.columns.item_names, *items.columns.optional, *(items.grid.names if items.grid else ())}
        names, some = [name for name in items.columns.names if name not in drawn], slice(_TYPICAL_ROWS * (not is_cold))
        features = pa.concat_tables([known.answered.features, labelled.features[some]]).select(names)
        labels = np.array([*known.labels.values(), *labelled.labels[some]], str)
        usual = usual_values(features, labels, known.sample.features, names) if len(labels) else {}
        self._usual = {str(known.sample.table.find(name)): values for name, values in usual.items()}

    def questions(self, n: int, passed: Collection[int]) -> list[int]:
        sample, first = self._known.sample, [row for row in self._first if row not in passed]
        free = ~np.isin(sample.table.rows, [*passed, *first])
        if len(first) >= n or not free.any():
            return first
        return first + sample.table.rows[free][self._model.ask(sample.inputs.filter(free), n - len(first))].tolist()

    def forecast(self) -> Forecast:
        return forecasts(self._model, self._known, self._is_cold, record=self._record).field

    def compared(self, item: Item) -> list[dict[str, Any]]:
        shown = (name for name in self._usual if name in item.features)
        return [{"column": name} | self._usual[name].against(item.features[name]) for name in shown]

    def suspects(self) -> list[Listed]:
        """In a job that began with no labels, a labelled row is an answer too."""
        found: dict[int, Listed] = {}
        for each in self._model.suspect_labels().to_pylist():
            if each["source"] == "answer":
                row = int(self._known.answered.table.rows[each["row"]]) if each["row"] >= 0 else 0
            elif self._is_cold:
                row = each["row"]
            else:
                row = -1 - int(np.searchsorted(self._labelled.table.rows, each["row"]))
            found.setdefault(row, suspect(row, each, str, "row"))
        return [listed for row, listed in found.items() if row]

    def rejected(self) -> list[Listed]:
        sample = self._known.sample
        pairs = zip(sample.table.rows.tolist(), self._model.decide(sample.inputs)["reason"].to_pylist(), strict=True)
        return [Listed(row, None, reason.capitalize()) for row, reason in pairs if reason]
