"""A sheet's lines as entries, and for each audit the rows of today's field that it speaks for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldwise.answers import Entry
from fieldwise.core.arrays import Array
from fieldwise.field.audit import could_span
from fieldwise.jobs.rows.field import Survey
from fieldwise.jobs.rows.fingerprints import OTHER_ROWS, Span
from fieldwise.jobs.rows.matching import positions_of


def reframed(entries: Sequence[Entry], survey: Survey) -> list[Entry]:
    """With each audit's frame as it lies now: all over the field, in one run of it, or nowhere."""
    entries = list(entries)
    for (frame, _), lines in positions_of((entry.frame, entry.round) for entry in entries).items():
        if drawn := [line for line in lines if entries[line].probability]:
            span = _span_now(Span.read(frame or ""), np.array([entries[line].moved for line in drawn]), survey)
            for line in drawn:
                entries[line] = replace(entries[line], frame=str(span), moved=0)
    return entries


def with_frames(entries: Sequence[Entry], survey: Survey, answered: int | None) -> list[Entry]:
    """A sheet may have lost its frames, and release 0.1 wrote none. A round's rows and probabilities must then tell.

    `answered` counts the rows that other sheets have answered, or is None if the field is known to be the same.
    """
    entries, whole = list(entries), survey.whole
    for round, lines in positions_of(entry.round for entry in entries).items():
        if not (drawn := [line for line in lines if entries[line].probability and not entries[line].frame]):
            continue
        last, earlier = max(entries[line].row for line in lines), sum(entry.round < round for entry in entries)
        probabilities = np.array([entries[line].probability for line in drawn])
        reach = (last - whole.first + 1) / (whole.last - whole.first + 1)
        if any(entries[line].moved for line in drawn):
            span = OTHER_ROWS
        elif could_span(probabilities, reach, None if answered is None else survey.size - answered - earlier):
            span = whole
        else:
            span = survey.span(whole.first, last)
        for line in drawn:
            entries[line] = replace(entries[line], frame=str(span))
    return entries


def _span_now(stated: Span, moves: Array, survey: Survey) -> Span:
    if (stated.tag, stated.digest) == (survey.whole.tag, survey.whole.digest):
        return survey.whole
    first, last = stated.first + int(moves[0]), stated.last + int(moves[0])
    if stated == OTHER_ROWS or np.ptp(moves) or last > survey.whole.last:
        return OTHER_ROWS
    span = survey.span(first, last)
    # Under other features the digests cannot be compared, and the answered rows' cells have to do.
    return span if span.digest == stated.digest or span.tag != stated.tag else OTHER_ROWS
