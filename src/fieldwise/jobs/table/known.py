"""What is held of a field: a sample of its rows, and those that have answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldwise.answers import Entry, Ledger, Place
from fieldwise.answers.entries import rows_of
from fieldwise.answers.relabelling import has_relabelled, relabelled
from fieldwise.core.arrays import Array
from fieldwise.field.audit import AuditRow, audit_by_row
from fieldwise.jobs.rows.field import FieldRows, Survey
from fieldwise.jobs.rows.fingerprints import OTHER_ROWS, Span, row_hashes
from fieldwise.jobs.table.audits import reframed
from fieldwise.jobs.table.locating import places_of
from fieldwise.tables import LabelledTable


@dataclass(frozen=True)
class KnownField:
    survey: Survey
    held: FieldRows
    """The sample, and every row that may be answered."""
    answers: Sequence[Entry] = ()
    """In the order of the field, with each audit's frame as it lies now."""

    @classmethod
    def of(cls, survey: Survey) -> "KnownField":
        return cls(survey, FieldRows.union([survey.sample, survey.wanted]) if len(survey.wanted) else survey.sample)

    def with_answers(self, answers: Sequence[Entry]) -> "KnownField":
        return replace(self, answers=reframed(answers, self.survey))

    def describe(self, rows: Sequence[int]) -> list[Place]:
        """A row that is not held is known by its number alone."""
        some = self.held.numbered(np.intersect1d(np.array(rows, np.int64), self.held.table.rows))
        found = {place.row: place for place in places_of(some, self.survey.field)}
        return [found.get(row) or Place(row) for row in rows]

    @property
    def size(self) -> int:
        return self.survey.size

    @property
    def labels(self) -> dict[int, str | None]:
        return {entry.row: entry.label for entry in self.answers}

    @cached_property
    def answered(self) -> FieldRows:
        """The rows of `answers`, in the same order."""
        return self.held.numbered(rows_of(self.answers))

    @cached_property
    def audits(self) -> list[AuditRow]:
        """Without those that were drawn from other rows than this field has."""
        drawn = ((entry, Span.read(entry.frame or "")) for entry in self.answers)
        return [
            AuditRow(entry.row, entry.label, entry.probability, entry.round, span.first, span.last)
            for entry, span in drawn
            if entry.probability and span != OTHER_ROWS
        ]

    @cached_property
    def sample(self) -> FieldRows:
        """The uniform sample, and the audits' rows."""
        sampled = self.survey.sample
        rows = np.union1d(sampled.table.rows, np.array([audit.row for audit in self.audits], np.int64))
        return sampled if len(rows) == len(sampled) else self.held.numbered(rows)

    @property
    def inclusion_probabilities(self) -> Array:
        """Each answer's, if the audit speaks for the whole field. Otherwise zero."""
        covered, labels, probabilities = audit_by_row(rows := self.sample.table.rows, self.audits)
        drawn = labels.astype(bool) & covered.all()
        by_row = dict(zip(rows[drawn].tolist(), probabilities[drawn].tolist(), strict=True))
        return np.array([by_row.get(entry.row, 0.0) for entry in self.answers])


def as_corrected(labelled: LabelledTable, ledger: Ledger) -> LabelledTable:
    """With the classes that were renamed on the page, and the labels that were corrected there."""
    if not has_relabelled(ledger):
        return labelled
    labels, notes = relabelled(ledger, row_hashes(labelled.features).tolist(), labelled.labels.tolist())
    return replace(labelled, labels=np.array(labels, object), column_notes=(*labelled.column_notes, *notes))
