"""Label the field of a `run`, or one that has no labels yet."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.core.inputs.partitions import sample_positions
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.forecast import Forecast
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.jobs import Listener
from fieldwise.jobs.cold_start import names_two_classes
from fieldwise.jobs.field import FieldRows
from fieldwise.jobs.folder import TO_LABEL, Folder
from fieldwise.jobs.label.items import Item, PixelGrid, RowItems
from fieldwise.jobs.label.job import Facts, Lesson, Listed, suspicion
from fieldwise.jobs.label.ranges import usual_values
from fieldwise.jobs.labelling import KnownField, forecasts
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.recorded import recorded
from fieldwise.jobs.run import own_folder, run_in
from fieldwise.jobs.sheet import Entry, sheet_columns, shown_columns
from fieldwise.jobs.start import adapted, read_start, taught
from fieldwise.jobs.summary import Summary
from fieldwise.tables import LabelledTable, read_table
from fieldwise.tables.labelled import typed_labels
from fieldwise.teaching.questions import first_questions

# In a job that began with no labels:
_FIRST_QUESTIONS, _BEFORE_AUDIT = 20, 30  # about the clusters, and in all
_SPARE_QUESTIONS = 200  # for a field in which a second class is slow to turn up
_TYPICAL_ROWS = 2000


@contextmanager
def open_table(options: RunOptions, listener: Listener) -> Iterator["TableJob"]:
    """Answers that wait on a sheet go through a run first, so that the page starts from all of them."""
    with own_folder(options, listener) as (folder, job):
        if sheets := [*options.answers, *_typed_sheet(options, folder)]:
            run_in(folder, job, replace(options, answers=sheets))
        yield TableJob(replace(options, answers=()), folder, job)


class TableJob:
    def __init__(self, options: RunOptions, folder: Folder, job: Future[str]) -> None:
        self.folder, self._options, self._job = folder, options, job
        self._start = start = read_start(options, folder)
        known, field = start.known, start.field
        with folder.writing(job=job.result(), **recorded(options)):
            pass
        self.facts = Facts(
            title=(options.field or options.labelled).name,
            size=known.size,
            label=str(field.label),
            classes=start.classes,
            answers=known.answers,
            unlabelled=options.unlabelled,
            drawn_from=known.whole,
            miss_rates=dict(options.target_miss or {}),
        )
        shown, grid = shown_columns(known.held, field, start.hidden), PixelGrid.find(known.sample.features)
        self._items = RowItems(known.held, field.columns, shown, field.id, grid)
        self._adapted: tuple[LabelledTable, FieldClassifier] | None = None

    def lots(self) -> Iterator[int]:
        rng = np.random.default_rng([self._options.seed, self.facts.size, 1])
        return iter(rng.permutation(self._start.known.sample.table.rows).tolist())

    def learn(self, answers: Sequence[Entry]) -> Lesson:
        known, is_cold = self._start.known.with_answers(answers), self._options.cold
        first = self._clusters if is_cold else []
        if is_cold and not names_two_classes(answers):
            return _NoModel(first)
        if is_cold or self._adapted is None:
            labelled, model = self._start.frozen(known)
            self._adapted = labelled, adapted(model, known, self._options)
        labelled, model = self._adapted
        return _TableLesson(taught(model, known), known, labelled, self._items, first[:_FIRST_QUESTIONS], is_cold)

    def item(self, row: int, side: int) -> Item:
        if row > 0:
            return self._items.item(int(np.searchsorted(self._items.rows.table.rows, row)), side)
        assert self._adapted is not None
        labelled = self._adapted[0]
        return replace(self._items, rows=FieldRows(labelled.table, labelled.features)).item(-1 - row, side)

    def named(self, text: str) -> str:
        return text

    def kept_columns(self, answers: Sequence[Entry]) -> dict[str, Any]:
        return sheet_columns(answers, self._items.rows, self._start.field, self._start.hidden)

    def finish(self, target: float | None) -> Summary:
        options = replace(self._options, answers=_typed_sheet(self._options, self.folder), target_accuracy=target)
        outcome = run_in(self.folder, self._job, options)
        return Summary(str(outcome), outcome.forecasts.field.accuracy)

    @cached_property
    def _clusters(self) -> list[int]:
        sample, columns = self._start.known.sample, self._start.field.columns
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
    ) -> None:
        self._model, self._known, self._labelled, self._is_cold = model, known, labelled, is_cold
        self._first = [row for row in clusters if row not in known.labels]
        self.caps, self.wants_audit = model.caps_, len(known.answers) >= _BEFORE_AUDIT * is_cold
        drawn = {*items.columns.item_names, *(items.grid.names if items.grid else ())}
        names, some = [name for name in items.columns.names if name not in drawn], slice(_TYPICAL_ROWS * (not is_cold))
        features = pa.concat_tables([known.answered.features, labelled.features[some]]).select(names)
        labels = np.array([*known.labels.values(), *labelled.labels[some]], str)
        usual = usual_values(features, labels, known.sample.features, names)
        self._usual = {str(known.sample.table.find(name)): values for name, values in usual.items()}

    def questions(self, n: int, passed: Collection[int]) -> list[int]:
        sample, first = self._known.sample, [row for row in self._first if row not in passed]
        free = ~np.isin(sample.table.rows, [*passed, *first])
        if len(first) >= n or not free.any():
            return first
        return first + sample.table.rows[free][self._model.ask(sample.inputs.filter(free), n - len(first))].tolist()

    def forecast(self) -> Forecast:
        return forecasts(self._model, self._known, self._is_cold).field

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
            note = suspicion(each["likelier"], each["its_probability"], each["firm"])
            where = f". Correct it in {Path(self._labelled.table.source).name}" * (row < 0)
            found.setdefault(row, Listed(row, each["label"], note + where))
        return [listed for row, listed in found.items() if row]

    def rejected(self) -> list[Listed]:
        sample = self._known.sample
        pairs = zip(sample.table.rows.tolist(), self._model.decide(sample.inputs)["reason"].to_pylist(), strict=True)
        return [Listed(row, None, reason.capitalize()) for row, reason in pairs if reason]


def _typed_sheet(options: RunOptions, folder: Folder) -> list[Path]:
    """The folder's own sheet, if someone has typed answers into it."""
    if not folder.is_edited(TO_LABEL):
        return []
    table = read_table(folder.path / TO_LABEL, label=options.label, encoding=options.encoding)
    return [folder.path / TO_LABEL] * bool(typed_labels(table, options.label, options.unlabelled).astype(bool).any())
