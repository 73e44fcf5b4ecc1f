"""The main job: labelled rows and field rows in; decisions, a forecast, a report and rows to label out."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fieldwise.core.background import in_background
from fieldwise.core.kernels.compiled import one_thread
from fieldwise.core.network import WORTH_IMITATING
from fieldwise.errors import InputError
from fieldwise.field.advice import BATCH, certifications, rows_for_caps, split_labels
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.caps import Cap
from fieldwise.forecasting.forecast import Forecast
from fieldwise.jobs import Listener
from fieldwise.jobs.cluster import connect, decide_field
from fieldwise.jobs.decisions import Tally, decide_rows, score_rows, write_decisions
from fieldwise.jobs.details import Details, RowNames
from fieldwise.jobs.field import FieldFile, FieldRows
from fieldwise.jobs.folder import (
    DECISIONS,
    EARLIER,
    KEPT,
    MODEL,
    REPORT,
    SUMMARY,
    SUSPECTS,
    TO_LABEL,
    Folder,
    OtherJobError,
    claim,
)
from fieldwise.jobs.labelling import KnownField, choose_rows, forecasts
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.outcome import Outcome
from fieldwise.jobs.recorded import recorded
from fieldwise.jobs.sheet import sheet_columns
from fieldwise.jobs.start import Start, adapted, read_start, taught
from fieldwise.jobs.training import completed
from fieldwise.report import write_report
from fieldwise.tables import csv_writer, write_csv
from fieldwise.tables.names import name_key
from fieldwise.tables.reading import source_digests
from fieldwise.tables.spool import Spool
from fieldwise.tables.text import is_pipe

_SAMPLED_A_SHORTLISTED = 60  # so few do not keep the sample from standing for the field


def run(options: RunOptions, listener: Listener) -> Outcome:
    options = completed(options, options.field or options.labelled)
    with own_folder(options, listener) as (folder, job):
        return run_in(folder, job, options)


def run_in(folder: Folder, job: Future[str], options: RunOptions) -> Outcome:
    """The run itself, in a folder that this process owns."""
    with Spool(folder.path) as spool:
        return _run_from(read_start(options, folder, spool), folder, job, options)


def _run_from(start: Start, folder: Folder, job: Future[str], options: RunOptions) -> Outcome:
    field, known = start.field, start.known
    with folder.listener.progress("Adapting to the field"):
        labelled, model = start.frozen(known)
        frozen_accuracy = _accuracy(model, field, known)
        model = taught(adapted(model, known, options), known)
        gain = _distil_and_find_gain(model, known) if known.size >= WORTH_IMITATING else None
        forecast = forecasts(model, known, options.cold)
        details = Details(options.probabilities, options.explain, RowNames.of(labelled.table, options.id))
        field = replace(field, details=details)
        on_sample = decide_rows(model, field, known.sample)
    outcome = Outcome(options, model, labelled, known, on_sample, forecast, [], frozen_accuracy, start.earlier, gain)
    with folder.writing(job=job.result(), **recorded(options)) as stage:
        _write(outcome, field, start.hidden, stage, folder.listener)
    return outcome


@contextmanager
def own_folder(options: RunOptions, listener: Listener) -> Iterator[tuple[Folder, Future[str]]]:
    """A folder that is free or holds an earlier run of this job, and the job: a digest of its files and label."""
    inputs = [options.labelled, *([options.field] if options.field else [])]
    for path in inputs:
        if is_pipe(path):
            raise InputError(f"`run` reads its files twice, so {path} cannot be a pipe. Save it to a file first.")
    if options.scheduler:
        connect(inputs[-1], options.scheduler).close()  # fails before any long work
    job = in_background(lambda: _job(inputs, options.label))
    if not all(map(Path.is_file, inputs)):
        job.result()  # so does a path that is missing, or a folder without rows
    outputs = (DECISIONS, SUMMARY, REPORT, MODEL, TO_LABEL, KEPT, EARLIER, SUSPECTS)
    with claim(options.out, outputs, [*inputs, options.costs], listener) as folder:
        folder.keep_as_private_as(options.answers)
        if (present := folder.present) and folder.record.get("job") != job.result():
            what = (
                "a run on other files or another label column" if folder.record else f"a {present[0]} that is not ours"
            )
            ways = [f" For a new batch, add --after {folder.path}."] * (MODEL in present)
            ways += [f" For the same field rows, add --answers {folder.path / KEPT}."] * (KEPT in present)
            raise OtherJobError(f"{folder.path} already holds {what}. Choose another --out.{''.join(ways)}")
        yield folder, job


def _job(inputs: Sequence[Path], label: str) -> str:
    digests = [each for path in inputs for each in source_digests(path)]
    return hashlib.sha256(" ".join([*digests, name_key(label)]).encode()).hexdigest()


def _distil_and_find_gain(model: FieldClassifier, known: KnownField) -> float:
    """Training a network takes one core, so another works out what more labels would gain, for the report."""
    with one_thread():
        gain = in_background(partial(copy(model).expected_gain, known.sample.inputs, BATCH))
        model.distil(known.sample.inputs)
        return gain.result()


def _sheet_sizes(options: RunOptions, forecast: Forecast, caps: Sequence[Cap]) -> tuple[int, int]:
    for_caps = rows_for_caps(caps, forecast)
    ask, audit = split_labels(certifications(forecast, options.target_accuracy, options.target_miss or {}), for_caps)
    return ask if options.ask is None else options.ask, audit if options.audit is None else options.audit


def _accuracy(model: FieldClassifier, field: FieldFile, known: KnownField) -> float | None:
    """The model's accuracy as it stands, on the sample's unanswered rows, if the field came with labels."""
    if not field.has_labels(known.sample.table):
        return None
    marks, _ = score_rows(field, known.sample, model.predict(known.sample.features), model.classes_)
    return Tally().score(marks[~np.isin(known.sample.table.rows, known.answered.table.rows)]).accuracy


def _write(
    outcome: Outcome, field: FieldFile, hidden: list[str], stage: Callable[[str], Path], listener: Listener
) -> None:
    known, scheduler = outcome.known, outcome.options.scheduler
    n_asked, n_audit = _sheet_sizes(outcome.options, outcome.forecasts.field, outcome.model.caps_)
    if n_asked and len(known.sample) < known.size:
        field = replace(field, shortlisted=n_asked + len(known.sample) // _SAMPLED_A_SHORTLISTED)
    with csv_writer(stage(DECISIONS)) as write, listener.progress("Deciding rows", known.size) as advance:
        whole = len(known.sample) == known.size and not scheduler
        chunks = [outcome.on_sample] if whole else decide_field(outcome.model, field, scheduler)
        outcome.tally = write_decisions(write, chunks, field.id, known.labels, advance)
    with listener.progress("Choosing the rows to label"):
        shortlist = outcome.tally.shortlist
        askable = FieldRows.union([known.sample, shortlist.rows]) if shortlist else known.sample
        outcome.to_label = choose_rows(outcome.model, known, askable, n_asked, n_audit)
    with listener.progress("Writing the report"):
        outcome.model.save(stage(MODEL))
        if outcome.earlier.model is not None and not outcome.earlier.is_kept:
            outcome.earlier.model.save(stage(EARLIER))
        write_report(stage(REPORT), outcome.findings)
        stage(SUMMARY).write_text(outcome.json() + "\n", encoding="utf-8")
        write_csv(stage(TO_LABEL), sheet_columns(outcome.to_label, askable, field, hidden))
        write_csv(stage(SUSPECTS), outcome.suspect_columns())
        if known.answers:
            write_csv(stage(KEPT), sheet_columns(known.answers, known.answered, field, hidden))
