"""The main job: labelled rows and field rows in; decisions, a forecast, a report and rows to label out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.answers import AnswerFile, Entry, Ledger, Place
from fieldwise.core.arrays import Array
from fieldwise.core.background import in_background
from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.cluster import connect
from fieldwise.jobs.folder import OF_A_RUN, TO_LABEL, Folder
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.pipeline import SheetJob, own_folder, run_round
from fieldwise.jobs.recorded import recorded
from fieldwise.jobs.rows.field import FieldRows, Survey, strange_notes, survey_field
from fieldwise.jobs.rows.identity import edition_of, job_name, note_field, refuse_other_label, rows_now
from fieldwise.jobs.rows.matching import Matcher
from fieldwise.jobs.table.audits import with_frames
from fieldwise.jobs.table.earlier import LEARNED
from fieldwise.jobs.table.known import KnownField
from fieldwise.jobs.table.learning import Learner
from fieldwise.jobs.table.outcome import Outcome
from fieldwise.jobs.table.round import TableRound
from fieldwise.jobs.table.sheet import Sheet, hidden_columns, sheet_columns
from fieldwise.jobs.training import completed
from fieldwise.tables.features import unreadable_notes
from fieldwise.tables.formats.image_folders import LABEL
from fieldwise.tables.names import name_key
from fieldwise.tables.spool import Spool
from fieldwise.tables.text import is_pipe


def run(options: RunOptions, listener: Listener) -> Outcome:
    needs_no_label = (options.guess or options.classes) and not (options.field or options.label)
    options = completed(replace(options, label=LABEL) if needs_no_label else options, options.field or options.labelled)
    with table_folder(options, listener) as (folder, ledger), Spool(folder.path) as spool:
        return run_round(TableJob(options, folder, ledger, spool))


@contextmanager
def table_folder(options: RunOptions, listener: Listener) -> Iterator[tuple[Folder, Ledger]]:
    """A folder that is free, or holds a run for this label column. What can be refused at once, is."""
    inputs = [options.labelled, *([options.field] if options.field else [])]
    for path in inputs:
        if is_pipe(path):
            raise InputError(f"`run` reads its files twice, so {path} cannot be a pipe. Save it to a file first.")
        path.stat()
    if options.scheduler:
        connect(inputs[-1], options.scheduler).close()
    read = [*inputs, options.costs, options.classes]
    with own_folder(options.out, OF_A_RUN, read, options.answers, listener) as (folder, ledger):
        refuse_other_label(folder, options)
        yield folder, ledger


class TableJob(SheetJob[Outcome]):
    options: RunOptions
    sheet = TO_LABEL

    def __init__(
        self,
        options: RunOptions,
        folder: Folder,
        ledger: Ledger,
        spool: Spool | None = None,
        *,
        takes_typed: bool = False,
    ) -> None:
        """Fit the labelled rows, and pass over the field once, for a sample and for the rows that have answers."""
        self.options, self.folder, self.ledger, self.notes = options, folder, ledger, []
        self.takes_typed = takes_typed
        edition = in_background(lambda: edition_of(options.field or options.labelled))
        self.learner = learner = Learner.read(options, folder, ledger, spool)
        self.options = learner.options
        field, self.classes, self.labelled_keys = learner.field, learner.classes, learner.labelled_keys
        self.earlier_classes = learner.earlier.model.classes_.tolist() if learner.earlier.model else []
        is_known = ledger.edition is not None or bool(folder.present)
        rows = rows_now(folder, ledger, field, options, edition.result()) if is_known else {}
        classes = [*self.classes, *ledger.history.former_names]
        matchers = {path: Matcher(self._sheet(path).checked(classes)) for path in self.answer_paths}
        survey = self._survey(list(rows.values()), list(matchers.values()))
        self.known, self.column, self.frame = KnownField.of(survey), str(field.label), str(survey.whole)
        self.hidden = hidden_columns(options, learner.table or survey.sample.table, survey.sample.table)
        self.hidden += [name for name in field.columns.optional if name_key(name) not in map(name_key, options.show)]
        self.files = self._files(matchers, is_known)
        held = set(survey.wanted.table.rows.tolist())
        ledger.move_to(edition.result(), {item: row for item, row in rows.items() if row in held}, self.describe)
        note_field(ledger, survey.sample, field)
        folder.remember(job=job_name(options), **recorded(options))

    def learn(self) -> TableRound:
        known = self.known.with_answers(self.ledger.answers)
        self.ledger.note(LEARNED, self.ledger.digest)
        if foreign := sum(entry.probability is not None for entry in known.answers) - len(known.audits):
            self.notes.append(
                f"{foreign:,} audit rows were drawn before the field changed. They teach, but are no audit of it."
            )
        return TableRound(self.learner, known, self.hidden, self.notes, self.ledger, self.folder.listener)

    def describe(self, rows: Sequence[int]) -> list[Place]:
        return self.known.describe(rows)

    def name_of(self, row: int) -> str:
        return f"row {row}"

    def kept_columns(self, answers: Sequence[Entry]) -> dict[str, Any]:
        known = self.known.with_answers(answers)
        return sheet_columns(known.answers, known.held, self.learner.field, self.hidden)

    def _sheet(self, path: Path) -> Sheet:
        return Sheet.read(path, self.learner.field)

    def _survey(self, rows: list[int], matchers: list[Matcher]) -> Survey:
        field, listener = self.learner.field, self.folder.listener
        with listener.progress("Reading the field's rows") as advance:

            def is_wanted(chunk: FieldRows, hashes: Array) -> Array:
                advance(len(chunk))
                return np.any(
                    [np.isin(chunk.table.rows, rows), *(each.mentions(chunk, hashes) for each in matchers)], 0
                )

            survey = survey_field(field, self.options.seed, is_wanted)
        for note in strange_notes(field.strange_columns(survey.sample.features)):
            listener.note(note)
            self.notes.append(note)
        self.notes += unreadable_notes(survey.sample.table, survey.sample.features, field.columns)
        return survey

    def _files(self, matchers: dict[Path, Matcher], is_known: bool) -> dict[Path, AnswerFile]:
        files, survey, answered = {}, self.known.survey, set[int]()
        for path, matcher in matchers.items():
            entries = matcher.sheet.entries(matcher.rows(survey.wanted, survey.sample))
            entries = with_frames(entries, survey, None if is_known else len(answered))
            files[path] = AnswerFile(path, entries, matcher.sheet.table.where)
            answered |= {entry.row for entry in entries}
        return files
