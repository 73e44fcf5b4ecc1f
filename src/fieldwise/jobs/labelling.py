"""One turn of the labelling loop: take in the answers, and choose the next rows to label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.field.audit import AuditRow, audit_by_row, chances_in_field, with_unaudited
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.audit import no_surer_than
from fieldwise.forecasting.forecast import Forecast
from fieldwise.jobs.answers import read_answers
from fieldwise.jobs.field import FieldFile, FieldRows, strange_notes, survey_field
from fieldwise.jobs.fingerprints import OTHER_ROWS, Span
from fieldwise.jobs.folder import KEPT, TO_LABEL, Folder, digest
from fieldwise.jobs.matching import Matcher
from fieldwise.jobs.sheet import Entry, Sheet
from fieldwise.tables.features import unreadable_notes

_CHOSEN_WORTH = 1 / 3  # of a row that was drawn by lot


@dataclass(frozen=True)
class KnownField:
    """What is held of the field: a sample of its rows, and those that have been answered."""

    size: int
    whole: Span
    sample: FieldRows
    answers: list[Entry]
    answered: FieldRows
    """The rows of `answers`, in the same order."""
    notes: list[str]

    @property
    def labels(self) -> dict[int, str | None]:
        return {entry.row: entry.label for entry in self.answers}

    def with_answers(self, answers: Sequence[Entry]) -> "KnownField":
        """With these in place of its own. Each is for a row that it holds."""
        answers = sorted(answers, key=lambda entry: entry.row)
        return replace(self, answers=answers, answered=self.held.numbered([entry.row for entry in answers]))

    @cached_property
    def held(self) -> FieldRows:
        return FieldRows.union([self.sample, self.answered]) if self.answers else self.sample


@dataclass(frozen=True)
class Forecasts:
    field: Forecast
    """For all rows. It counts as audited only if an audit could have drawn any of them."""
    unaudited: Forecast | None = None
    """The same without the audit, if there is one."""
    audited_part: Forecast | None = None
    """For the rows that an audit could have drawn, if those are not all."""


def read_field(field: FieldFile, files: Sequence[Path], folder: Folder, classes: list[str], seed: int) -> KnownField:
    """Pass over the field once, for a sample of it and for the rows that this and earlier rounds have answered."""
    files = [*([folder.path / KEPT] if KEPT in folder.present else []), *files]
    blank = [str(path) for path in files if path.is_file() and digest(path) == folder.record.get(TO_LABEL)]
    sheets = [Sheet.read(path, field).checked(classes) for path in files if str(path) not in blank]
    blank += [sheet.table.source for sheet in sheets if not len(sheet)]
    if blank and not any(map(len, sheets)):
        raise InputError(f"{blank[0]} has no answer in column {field.label!r}. Fill some in, and save the file.")
    matchers = [Matcher(sheet) for sheet in sheets]
    edited = [Matcher(Sheet.read(folder.path / TO_LABEL, field).checked(classes))] if folder.is_edited(TO_LABEL) else []
    with folder.listener.progress("Reading the field's rows") as advance:

        def is_answered(rows: FieldRows, hashes: Array) -> Array:
            advance(len(rows))
            return np.any([np.zeros(len(rows), bool), *(each.mentions(rows, hashes) for each in matchers + edited)], 0)

        survey = survey_field(field, seed, is_answered)
    for note in (strange := strange_notes(field.strange_columns(survey.sample.features))):
        folder.listener.note(note)
    answers, notes = read_answers(matchers, survey, classes, bool(folder.present))
    rows = np.array([entry.row for entry in answers], np.int64)
    for matcher in edited:
        if len(unused := np.setdiff1d(matcher.rows(survey.wanted, survey.sample), rows)):
            raise InputError(
                f"{folder.path / TO_LABEL} holds typed answers that are not kept yet ({len(unused)}). "
                f"Add --answers {folder.path / TO_LABEL}, or choose another --out."
            )
    notes += strange + unreadable_notes(survey.sample.table, survey.sample.features, field.columns)
    notes += [f"{name} has no answer in column {field.label!r}, so it added nothing." for name in blank]
    if foreign := sum(entry.drawn_from == OTHER_ROWS for entry in answers):
        notes.append(f"{foreign:,} audit rows were drawn before the field changed. They teach, but are no audit of it.")
    answered = survey.wanted.numbered(rows)
    audited = answered.take(np.flatnonzero([entry.drawn_from not in (None, OTHER_ROWS) for entry in answers]))
    return KnownField(survey.size, survey.whole, FieldRows.union([survey.sample, audited]), answers, answered, notes)


def forecasts(model: FieldClassifier, known: KnownField, cold: bool) -> Forecasts:
    """An audit speaks for the rows that it could have drawn. Any others are forecast without it.

    A `cold` job has no labels but its answers. Those were chosen, and so show the accuracy less well than any others.
    """
    features = known.sample.inputs
    plain = replace(model.forecast(features), rows=known.size)
    if cold:
        plain = replace(plain, interval=no_surer_than(plain, _CHOSEN_WORTH * len(known.answers)))
    covered, labels, chances = _audit(known)
    if not covered.any():
        return Forecasts(plain)
    size = round(known.size * covered.mean())
    audited = replace(model.forecast(features.filter(covered), labels[covered], chances[covered]), rows=size)
    if covered.all():
        return Forecasts(audited, plain)
    rest = replace(model.forecast(features.filter(~covered)), rows=known.size - size)
    return Forecasts(replace(with_unaudited(audited, rest), sources=plain.sources), plain, audited)


def audit_chances(known: KnownField) -> Array:
    """Each answer's chance of having been drawn by lot, if the audit speaks for the whole field. Otherwise zero."""
    covered, labels, chances = _audit(known)
    drawn = labels.astype(bool) & covered.all()
    by_row = dict(zip(known.sample.table.rows[drawn].tolist(), chances[drawn].tolist(), strict=True))
    return np.array([by_row.get(row, 0.0) for row in known.labels])


def _audit(known: KnownField) -> tuple[Array, Array, Array]:
    audits = [
        AuditRow(entry.row, entry.label, entry.chance, entry.round, span.first, span.last)
        for entry in known.answers
        if entry.chance and (span := entry.drawn_from) and span != OTHER_ROWS
    ]
    return audit_by_row(known.sample.table.rows, audits)


def choose_rows(
    model: FieldClassifier, known: KnownField, askable: FieldRows, n_asked: int, n_audit: int
) -> list[Entry]:
    """The next sheet. The audit is drawn first, so that the rows most worth asking about can be audited too.

    It is drawn from the sample. `askable` are those rows, and the most promising of all the others.
    """
    sample, rows = known.sample, known.sample.table.rows
    round = 1 + max((entry.round for entry in known.answers), default=0)
    free = ~np.isin(rows, known.answered.table.rows)
    audit, asked = [], []
    if n_audit and free.any():
        drawn, chances = model.draw_audit(sample.inputs, n_audit, exclude=np.flatnonzero(~free))
        in_field = chances_in_field(chances, len(sample), known.size)
        pairs = zip(rows[drawn].tolist(), in_field.tolist(), strict=True)
        audit = [Entry(row, None, chance, round, known.whole) for row, chance in pairs]
    free = ~np.isin(askable.table.rows, [entry.row for entry in (*known.answers, *audit)])
    if n_asked and free.any():
        chosen = model.ask(askable.inputs.filter(free), min(n_asked, int(free.sum())))
        asked = [Entry(int(row), round=round) for row in askable.table.rows[free][chosen]]
    return asked + audit
