"""Apply a saved model or a tracker's state to a file, and say if the rows are not from its field."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.adaptation.own_field import is_stuck
from fieldwise.field.predictor import Decider, Predictor
from fieldwise.forecasting.policy import UNREADABLE
from fieldwise.jobs import Listener
from fieldwise.jobs.cluster import decide_field
from fieldwise.jobs.decisions import GLANCE, Decided, Tally, decisions_file, write_decisions
from fieldwise.jobs.options import PredictOptions, Watch
from fieldwise.jobs.rows.field import FieldFile, strange_notes
from fieldwise.jobs.rows.repeats import Repeats
from fieldwise.jobs.summary import Summary
from fieldwise.jobs.table.details import Details
from fieldwise.jobs.watching import alarms, forecast_line, forecast_table
from fieldwise.storage.archive import OtherKind
from fieldwise.tables import csv_text, csv_writer
from fieldwise.tables.features import missing_notes
from fieldwise.tables.formats.image_folders import FILE, is_image_folder


def predict(options: PredictOptions, listener: Listener) -> Summary:
    """Write the decisions to `out`, or to the listener if that is `-`."""
    written, sample, label = count(), _Sample(), options.label

    def send(columns: Mapping[str, Any]) -> None:
        listener.output(csv_text(columns, header=not next(written)))

    with ExitStack() as stack:
        file = decisions_file(options.out, [options.model, options.field], listener)
        scratch = None if str(options.out) == "-" else stack.enter_context(file)
        model = _open(options)
        source = _field(options, model)
        write = stack.enter_context(csv_writer(scratch)) if scratch else send
        with listener.progress("Deciding rows") as advance:
            chunks = sample.taken_from(
                map(partial(_rejected_if_stuck, model), decide_field(model, source, options.scheduler))
            )
            tally = write_decisions(write, chunks, source.id, {}, advance)
    with listener.progress("Comparing the rows with the model's field"):
        judged = _judge(model, rows := sample.rows(), options, tally)
    unscored = [f"Nothing was scored: the field has no labels in a column {label!r}."] if label else []
    notes = [
        *strange_notes(tally.strange_columns),
        *missing_notes("the field", tally.missing_marks),
        *_groups_notes(model, rows),
    ]
    lines = [*notes, str(tally), *judged.text.splitlines(), *(tally.scores("the field file") or unscored)]
    return Summary("\n".join(lines), judged.alarms)


def _open(options: PredictOptions) -> Decider:
    try:
        return Predictor.load(options.model, encoder=options.encoder)
    except OtherKind as error:
        if error.kind != "tracker":
            raise
    from fieldwise.field.tracker import Tracker

    return Tracker.load(options.model, encoder=options.encoder)


def _field(options: PredictOptions, model: Decider) -> FieldFile:
    repeats, groups = Repeats.of(model) if options.label else None, None
    if isinstance(model, Predictor):
        groups = model.groups_column_ = options.groups or model.groups_column_
    named = options.id or (FILE if is_image_folder(options.field) else None), options.label, None, options.encoding
    details = Details(options.probabilities, options.explain)
    return FieldFile(options.field, model.columns_, *named, repeats=repeats, groups=groups, details=details)


def _rejected_if_stuck(model: Decider, chunk: Decided) -> Decided:
    whole = model._model.whole if isinstance(model, Predictor) else model._stream.whole
    if not (len(whole.encoding.numbers) and len(whole.checked)) or not is_stuck(
        whole, model.columns_.read(chunk.glance)
    ):
        return chunk
    marks = (pa.repeat(mark, len(chunk.rows)) for mark in (0.0, True, UNREADABLE))
    return replace(chunk, table=pa.table([chunk.table["decision"], *marks], schema=chunk.table.schema))


def _groups_notes(model: Decider, rows: pa.Table | None) -> list[str]:
    if not (rows and isinstance(model, Predictor) and model.sources_) or model.groups_column_ in rows.column_names:
        return []
    return ["The model was adapted source by source, but no column names these rows' sources. Name it with --groups."]


def _judge(model: Decider, rows: pa.Table | None, watch: Watch, tally: Tally) -> Summary:
    if rows is None or ((is_own := model.is_own_field(rows)) and not watch.is_set and not tally.scored):
        return Summary("")
    forecast, job = model.forecast(rows, level=watch.level), "run" if isinstance(model, Predictor) else "track"
    realised = tally.realised(forecast)
    figure = "\n".join([forecast_line(forecast), *forecast_table(forecast, realised, getattr(model, "metric_", ""))])
    warning = (
        "Warning: these rows are not from the model's field. They differ from the rows that it knows, so the "
        f"confidences may be too high. To adapt to them, use `fieldwise {job}`."
    )
    return Summary(figure if is_own else f"{warning}\n{figure}", alarms(watch, forecast, realised))


class _Sample:
    """Efraimidis and Spirakis' reservoir over the chunks' glances. A row weighs as many as it stands for."""

    def __init__(self) -> None:
        self._rng, self._parts, self._keys = np.random.default_rng(0), list[pa.Table](), np.empty(0)

    def taken_from(self, chunks: Iterable[Decided]) -> Iterator[Decided]:
        for chunk in chunks:
            self._parts.append(chunk.glance)
            keys = self._rng.exponential(len(chunk.glance) / len(chunk.rows), len(chunk.glance))
            self._keys = np.r_[self._keys, keys]
            if len(self._keys) > 2 * GLANCE:
                self.rows()
            yield chunk

    def rows(self) -> pa.Table | None:
        if not self._parts:
            return None
        kept = np.argsort(self._keys)[:GLANCE]
        self._parts, self._keys = [pa.concat_tables(self._parts).take(kept)], self._keys[kept]
        return self._parts[0]
