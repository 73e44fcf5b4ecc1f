"""From filled-in sheets to one answer a row, and for each audit the rows that it speaks for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.field.audit import could_span
from fieldwise.jobs.field import Survey
from fieldwise.jobs.fingerprints import OTHER_ROWS, Span
from fieldwise.jobs.matching import Matcher, positions_of
from fieldwise.jobs.sheet import Entry, Sheet
from fieldwise.tables.labelled import respell
from fieldwise.tables.names import listed


def read_answers(
    matchers: Sequence[Matcher], survey: Survey, classes: Sequence[str], is_own_folder: bool
) -> tuple[list[Entry], list[str]]:
    """One answer a row, spelled as its class is, and sentences on what is new. Later sheets correct earlier.

    `is_own_folder` says that the folder holds an earlier run on this very field.
    """
    labels = iter(respell([label for matcher in matchers for label in matcher.sheet.labels], classes))
    answers: dict[int, Entry] = {}
    notes = []
    for matcher in matchers:
        sheet, rows = matcher.sheet, matcher.rows(survey.wanted, survey.sample)
        entries = _entries(sheet, rows, survey, None if is_own_folder else len(answers))
        given: dict[int, str] = {}
        for line, (entry, label) in enumerate(zip(entries, labels, strict=False)):
            if given.setdefault(entry.row, label) != label:
                twice = f"row {entry.row} is answered twice, as {given[entry.row]!r} and {label!r}"
                raise InputError(f"{sheet.table.where(line)}: {twice}. Keep one.")
            earlier = answers.get(entry.row)
            if earlier and earlier.label != label:
                notes.append(f"The answer for row {entry.row} was changed from {earlier.label!r} to {label!r}.")
            answers[entry.row] = replace(earlier or entry, label=label)
    if classes and (new := sorted({str(entry.label) for entry in answers.values()} - set(classes))):
        notes.append(f"The answers name a class that no labelled row has: {listed(new)}.")
    return sorted(answers.values(), key=lambda entry: entry.row), notes


def _entries(sheet: Sheet, rows: Array, survey: Survey, answered: int | None) -> list[Entry]:
    chances, moves = sheet.chances(), np.nan_to_num(rows - sheet.numbers("row"))
    rounds = np.nan_to_num(sheet.numbers("round"), posinf=0, neginf=0).clip(0, 1e6).astype(int) * bool(sheet.own("why"))
    entries = [Entry(int(row), round=int(round)) for row, round in zip(rows, rounds, strict=True)]
    for (stated, round), group in positions_of(zip(sheet.texts("drawn from"), rounds, strict=True)).items():
        if not (lines := [line for line in group if chances[line] > 0]):
            continue
        if stated:
            span = _stated_span(Span.read(stated), moves[lines], survey)
        elif moves[lines].any():
            span = OTHER_ROWS
        else:  # as from 0.1: the rows of the round, and its chances, are all that tell the field's size then
            last, whole = int(rows[rounds == round].max()), survey.whole
            others = None if answered is None else survey.size - answered - int((rounds < round).sum())
            reaches_end = could_span(chances[lines], (last - whole.first + 1) / (whole.last - whole.first + 1), others)
            span = whole if reaches_end else survey.span(whole.first, last)
        for line in lines:
            entries[line] = replace(entries[line], chance=float(chances[line]), drawn_from=span)
    return entries


def _stated_span(stated: Span, moves: Array, survey: Survey) -> Span:
    """Where the rows that an audit was drawn from lie now: all over the field, in one run of it, or nowhere."""
    if (stated.tag, stated.digest) == (survey.whole.tag, survey.whole.digest):
        return survey.whole
    first, last = stated.first + int(moves[0]), stated.last + int(moves[0])
    if stated == OTHER_ROWS or np.ptp(moves) or last > survey.whole.last:
        return OTHER_ROWS
    span = survey.span(first, last)
    # Under other features the digests cannot be compared, and the answered rows' cells have to do.
    return span if span.digest == stated.digest or span.tag != stated.tag else OTHER_ROWS
