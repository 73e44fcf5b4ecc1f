"""Start or resume a stream, and feed it to its end."""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.answers import Entry
from fieldwise.errors import InputError
from fieldwise.field.tracker import Tracker
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import DECISIONS, SECOND_LOOK, Folder, digest
from fieldwise.jobs.options import TrackOptions
from fieldwise.jobs.pipeline import Job, Round, Stage, own_folder, run_round
from fieldwise.jobs.privacy import restrict
from fieldwise.jobs.rows.field import FieldFile
from fieldwise.jobs.rows.repeats import Repeats
from fieldwise.jobs.summary import Summary
from fieldwise.jobs.track.batches import StreamFile, completes, is_unfinished
from fieldwise.jobs.track.corrections import Corrections
from fieldwise.jobs.track.journal import JOURNAL, Journal, decisions_in
from fieldwise.jobs.track.stream import HISTORY, PICTURE, STATE, Position, TrackedStream, save_state
from fieldwise.jobs.training import completed, model_settings, read_training
from fieldwise.jobs.watching import alarms, forecast_table
from fieldwise.tables import LabelledTable, csv_text
from fieldwise.tables.features import as_given, comparable, read_features
from fieldwise.tables.names import match_name, name_key
from fieldwise.tables.text import is_standard_input, source_name

POLL_SECONDS, PUBLISH_SECONDS = 1.0, 10.0
_ROWS = "labelled rows or columns"
_BUSY_ROWS = 100  # a pipe that brings this many at once may never leave time for the chores


def track(options: TrackOptions, listener: Listener) -> Summary:
    """Run the stream, and return a summary of it."""
    options = completed(options, options.stream)
    _refuse_early(options)
    out, inputs = options.out, [options.labelled, options.stream, options.answers, options.costs]
    outputs = STATE, DECISIONS, SECOND_LOOK, HISTORY, PICTURE
    with own_folder(out, outputs, inputs, (), listener) as (folder, ledger):
        if folder.present and STATE not in folder.present:
            raise InputError(f"{out} already holds a {folder.present[0]}, but no tracker. Choose another --out.")
        labelled = read_training(options)
        with restrict(out / JOURNAL, folder.allowed).open("a+b") as entries:
            tracker, position = _tracker(options, labelled, folder, journal := Journal(entries))
            source = _source(options, labelled, tracker, listener)
            corrections = Corrections(options.answers, source.file, listener.note) if options.answers else None
            with decisions_in(folder, position.decisions) as decisions:
                parts = tracker, position, source, journal, decisions, corrections
                return run_round(_StreamJob(TrackedStream(options, folder, ledger, *parts)))


class _StreamJob(Job[Summary], Round[Summary]):
    """Its tracker goes on learning while it decides, and it asks no questions."""

    def __init__(self, stream: TrackedStream) -> None:
        self._stream, self.folder, self.ledger = stream, stream.folder, stream.ledger
        if self.ledger.edition is None:
            self.ledger.move_to("stream", {}, lambda rows: [])
            self.ledger.commit()
        stream.recover()

    def take_answers(self) -> None:
        self._stream.take_answers()

    def learn(self) -> Round[Summary]:
        return self

    def decide(self, stage: Stage) -> None:
        _feed(self._stream.options, self._stream, self.folder.listener)

    def report(self, questions: list[Entry], stage: Stage) -> Summary:
        self._stream.publish(stage)
        return _summary(self._stream)


def _refuse_early(options: TrackOptions) -> None:
    if is_standard_input(options.labelled) and is_standard_input(options.stream):
        raise InputError("Only one of LABELLED and STREAM can be standard input.")
    if options.answers is not None and not options.answers.is_file():
        header = f"{options.id or 'row'},{options.label}"
        raise InputError(f"There is no file {options.answers}. Make it with the header {header}.")
    for path in (options.labelled, options.stream):
        if not is_standard_input(path):
            path.stat()


def _rows_digest(columns: dict[str, Any], labelled: LabelledTable) -> str:
    return hashlib.sha256((csv_text(columns) + csv_text({"": labelled.labels})).encode()).hexdigest()


def _began_with(tracker: Tracker, labelled: LabelledTable) -> bool:
    """Whether these are the rows of a tracker that typed their columns by the rules of an earlier release."""
    columns = tracker.columns_
    if not set(labelled.kinds) <= set(columns.given) <= {*labelled.kinds, *labelled.left_out} - set(labelled.set_aside):
        return False
    with suppress(InputError):
        return _rows_digest(as_given(labelled.table, columns), labelled) == tracker.note_["job"][_ROWS]
    return False


def _source(options: TrackOptions, labelled: LabelledTable, tracker: Tracker, listener: Listener) -> StreamFile:
    repeats = Repeats(tracker.columns_, tracker.columns_.read(read_features(labelled.table, tracker.columns_)))
    file = FieldFile.of(options.stream, tracker.columns_, options, repeats, tracker.classes_)
    return StreamFile(file, np.unique(labelled.labels), options.row_priors, listener.note)


def _tracker(
    options: TrackOptions, labelled: LabelledTable, folder: Folder, journal: Journal
) -> tuple[Tracker, Position]:
    """The folder's tracker if it has begun, and otherwise a new one."""
    listener = folder.listener
    for name in sorted(set(labelled.labels)) if options.row_priors is not None else []:
        if column := match_name(f"{options.row_priors}{name}", labelled.features.column_names):
            raise InputError(f"The column {column!r} holds priors, so it cannot be a feature too. Give it to --ignore.")
    features = {name: comparable(labelled.features[name]) for name in labelled.features.column_names}
    settings = {
        _ROWS: _rows_digest(features, labelled),
        "--id": options.id and name_key(options.id),
        "--ordered": options.ordered,
        "--row-priors": options.row_priors,
        "--prior": sorted((options.priors or {}).items()),
        "--costs": options.costs and digest(options.costs),
        "--reject-cost": options.reject_cost,
        "--max-error": options.max_error,
        "--seed": options.seed,
    } | ({"--encoder": options.encoder} if options.encoder else {})
    position, state = Position({name: str(value) for name, value in settings.items()}), options.out / STATE
    if state.exists():
        tracker = Tracker.load(state)
        if not isinstance(tracker.note_, dict) or "job" not in tracker.note_:
            raise InputError(f"{state} was not made by this command. Choose another --out.")
        changed = [name for name, value in position.job.items() if tracker.note_["job"].get(name) != value]
        if changed == [_ROWS] and _began_with(tracker, labelled):
            changed = []
        if not changed:
            return tracker, Position(**tracker.note_)
        if tracker.rows_ or any(journal.entries()):
            raise InputError(f"{options.out} began with other {changed[0]}. Use the same, or another --out.")
    with listener.progress("Learning from the labelled rows"):
        tracker = Tracker(transitions="learn" if options.ordered else None, **model_settings(options, labelled))
        tracker.fit(labelled.features, labelled.labels)
    for note in labelled.notes:
        listener.note(note)
    for name, reason in labelled.left_out.items():
        if name not in labelled.set_aside:
            listener.note(f"The column {name!r} is left out: it is {reason}.")
    save_state(folder, tracker, position)
    return tracker, position


def _feed(options: TrackOptions, stream: TrackedStream, listener: Listener) -> None:
    """Decide the rows that are new. While a pipe is silent, another thread takes answers and publishes."""
    is_pipe = is_standard_input(options.stream) or not (options.stream.is_file() or options.stream.is_dir())
    batches, turn = _new_batches(options, stream, is_pipe), threading.Lock()
    unfinished = None
    with _meanwhile(stream, turn) if is_pipe else nullcontext(), listener.progress("Deciding rows") as advance:
        for batch in batches:
            if is_unfinished(batch):
                unfinished = batch
                break
            with turn:
                try:
                    stream.decide(batch)
                    if not is_pipe or len(batch) >= _BUSY_ROWS:
                        stream.take_answers()
                except BaseException:
                    stream.corrections, stream.stale = None, False  # a state that is half changed is never saved
                    raise
            if not (is_pipe or options.echo):
                advance(len(batch))
    if unfinished is not None:
        stream.decide_provisionally(unfinished)


def _new_batches(options: TrackOptions, stream: TrackedStream, is_pipe: bool) -> Iterator[pa.Table]:
    position, unfinished = stream.position, stream.unfinished
    batches = None if options.new_rows and is_pipe else _after_decided(stream.source, position)
    if batches and options.new_rows and unfinished and not position.source_rows:  # that row was its file's only one
        first = list(islice(batches, 1))
        batches = chain(first, batches) if first and completes(first[0], unfinished) else None
    if batches:
        return batches
    if not options.new_rows:
        raise InputError(
            f"{source_name(options.stream)} does not start with the {position.source_rows:,} rows that "
            f"{options.out} has decided. If it holds only rows that come after them, add --new-rows."
        )
    if unfinished:  # its input is over, so the row was whole
        stream.decide(unfinished, echo=False)
    position.source_rows = position.source_checksum = 0
    stream.save()
    return stream.source.batches()


def _after_decided(source: StreamFile, position: Position) -> Iterator[pa.Table] | None:
    """The rows after those already decided, or None if the input does not start with those."""
    batches, left, checksum = source.batches(), position.source_rows, 0
    if not left:
        return batches
    for batch in batches:
        if left == position.source_rows and source.checksum(batch.slice(0, 1)) != position.first_checksum:
            return None
        checksum = source.checksum(batch.slice(0, left), checksum)
        if len(batch) >= left:
            return filter(len, chain([batch.slice(left)], batches)) if checksum == position.source_checksum else None
        left -= len(batch)
    return None


@contextmanager
def _meanwhile(stream: TrackedStream, turn: threading.Lock) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        published = -PUBLISH_SECONDS
        while not done.wait(POLL_SECONDS):
            try:
                with turn:
                    stream.take_answers()
                    if stream.stale and time.monotonic() - published >= PUBLISH_SECONDS:
                        with stream.folder.writing() as stage:
                            stream.publish(stage)
                        published = time.monotonic()
            except (InputError, OSError) as error:
                stream.folder.listener.note(f"The folder could not be brought up to date: {error}")

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _commonest(tracker: Tracker, most: int = 6) -> str:
    shares = tracker.shares_
    named = [f"{tracker.classes_[code]} {shares[code]:.0%}" for code in np.argsort(-shares, kind="stable")[:most]]
    return ", ".join(named) + (f" and {len(shares) - most} rarer classes" if len(shares) > most else "")


def _summary(stream: TrackedStream) -> Summary:
    tracker, tally, forecast = stream.tracker, stream.tally, stream.tracker.forecast(level=stream.options.level)
    low, high = forecast.interval
    lines = [
        str(tally),
        f"Forecast for the last {forecast.rows} rows: {forecast.accuracy:.1%} ({low:.1%} to {high:.1%}).",
        f"Their estimated shares: {_commonest(tracker)}.",
        *tally.scores("the stream"),
        *forecast_table(forecast),
    ]
    realised = {} if tally.accuracy is None else {"accuracy": tally.accuracy}
    if len(again := tracker.second_look()):
        lines.append(f"A second look settles {(~again['rejected']).sum():,} of the last {len(again):,} rejects.")
    if stream.corrections is not None:
        lines.append(f"Answers taken: {len(stream.position.taught):,}.")
        if waiting := list(stream.corrections.waiting):
            lines.append(
                f"Answers that name no row in memory: {len(waiting):,}, such as for {waiting[0]!r}. An old row "
                "needs its feature columns beside the answer."
            )
    lines += map(str, tracker.alarms_[-3:])
    return Summary("\n".join(lines), alarms(stream.options, forecast, realised))
