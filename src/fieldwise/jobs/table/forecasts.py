"""A run's forecasts. They describe decisions.csv, in which an answered row is right."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fieldwise.answers.audits import allowing_for_doubt
from fieldwise.answers.entries import rows_of
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes
from fieldwise.field.audit import audit_by_row, with_unaudited
from fieldwise.field.groups import Groups
from fieldwise.forecasting.answered import from_few_answers, with_answers
from fieldwise.forecasting.forecast import LEVEL, Forecast
from fieldwise.forecasting.record import Record, with_record
from fieldwise.jobs.table.known import KnownField

if TYPE_CHECKING:
    from fieldwise.field.classifier import FieldClassifier


@dataclass(frozen=True)
class Forecasts:
    field: Forecast
    """For all rows. It counts as audited only if an audit could have drawn any of them."""
    model: Forecast
    """For the model's own decisions, on rows that it was not told about."""
    unaudited: Forecast | None = None
    """For all rows, without the audit, if there is one."""
    audited_part: Forecast | None = None
    """For the rows that an audit could have drawn, if those are not all."""
    model_unaudited: Forecast | None = None


def forecasts(
    model: "FieldClassifier", known: KnownField, cold: bool, level: float = LEVEL, record: Record = ()
) -> Forecasts:
    """An audit speaks for the rows that it could have drawn. Any others are forecast without it."""
    found = _taking_answers_as_right(_Forecaster(model, known, cold, level, record), known)
    field, own = (allowing_for_doubt(each, known.answers) for each in (found.field, found.model))
    return replace(found, field=field, model=own)


def _taking_answers_as_right(forecaster: "_Forecaster", known: KnownField) -> Forecasts:
    everywhere = np.ones(len(forecaster.rows), bool)
    own, plain = forecaster.of(everywhere, audited=False)
    covered = audit_by_row(forecaster.rows, known.audits)[0]
    if not (covered & forecaster.unanswered).any():
        return Forecasts(plain, own)
    own_part, part = forecaster.of(covered, audited=True)
    if covered.all():
        return Forecasts(part, own_part, plain, None, own)
    own_rest, rest = forecaster.of(~covered, audited=False)
    if rest.answered == rest.rows:  # as when rows that were added have all been answered
        return Forecasts(forecaster.with_answers(own_part, everywhere, audited=True), own_part, plain, None, own)
    whole = replace(with_unaudited(part, rest), sources=plain.sources)
    return Forecasts(whole, with_unaudited(own_part, own_rest), plain, part, own)


class _Forecaster:
    """Its masks are over the sampled rows and the answered ones."""

    def __init__(self, model: "FieldClassifier", known: KnownField, cold: bool, level: float, record: Record) -> None:
        self._forecast, self._record = partial(model.forecast, level=level), record
        self._model, self._known, self._cold = model, known, cold
        self.rows = np.union1d(known.sample.table.rows, answered := rows_of(known.answers))
        self._inputs = (known.sample if len(self.rows) == len(known.sample) else known.held.numbered(self.rows)).inputs
        self.unanswered, self._labels = ~np.isin(self.rows, answered), np.full(len(self.rows), None)
        self._labels[~self.unanswered] = list(known.labels.values())
        self._drawn = np.isin(self.rows, [audit.row for audit in known.audits])

    def of(self, part: Array, *, audited: bool) -> tuple[Forecast, Forecast]:
        """The model's forecast for a part of the field, and that for the part as it is written."""
        if not (open_rows := part & self.unanswered).any():
            every = self._forecast(self._inputs.filter(part), self._labels[part])
            own = self._plain(part) if self._cold else every
            return own, self._with_sources(every, np.zeros_like(part))
        n_unanswered = round((self._known.size - len(self._known.answers)) * open_rows.sum() / self.unanswered.sum())
        if audited:
            scored = open_rows | (part & self._drawn)
            _, labels, probabilities = audit_by_row(self.rows[scored], self._known.audits)
            own = self._forecast(self._inputs.filter(scored), labels, probabilities)
            own = replace(own, rows=n_unanswered + int((part & self._drawn).sum()))
        else:
            own = replace(self._plain(open_rows), rows=n_unanswered)
        return own, self.with_answers(own, part, audited=audited)

    def with_answers(self, own: Forecast, part: Array, *, audited: bool) -> Forecast:
        others = part & ~self.unanswered & ~(self._drawn & audited)
        return self._with_sources(own, others) if self._known.answers else own

    def _plain(self, rows: Array) -> Forecast:
        forecast = self._forecast(self._inputs if rows.all() else self._inputs.filter(rows))
        if self._record:
            forecast = with_record(forecast, self._record, is_unmoved=self._model.diagnosis_.moved == "nothing")
        return (
            from_few_answers(forecast, self._counts(~self.unanswered), self._model.costs_) if self._cold else forecast
        )

    def _with_sources(self, own: Forecast, others: Array) -> Forecast:
        """`others` are the answered rows that are not among those of the forecast."""
        costs, sources = self._model.costs_, {}
        if own.sources:
            which = Groups.read(self._inputs, self._model.groups_column_).among(list(own.sources))
            for number, (name, source) in enumerate(own.sources.items()):
                sources[name] = with_answers(source, self._counts(others & (which == number)), costs)
        return replace(with_answers(own, self._counts(others), costs), sources=sources)

    def _counts(self, answered: Array) -> Array:
        classes = self._model.classes_
        return np.bincount(class_codes(self._labels[answered].astype(str), classes), minlength=len(classes))
