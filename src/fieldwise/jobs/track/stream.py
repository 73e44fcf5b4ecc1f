"""A tracker at work in its folder."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.answers import Ledger
from fieldwise.atomic import replacing
from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.field.tracker import Tracker
from fieldwise.jobs.decisions import COLUMNS, Tally, decision_columns, mark
from fieldwise.jobs.folder import SECOND_LOOK, Folder
from fieldwise.jobs.options import TrackOptions
from fieldwise.jobs.pipeline import Stage
from fieldwise.jobs.rows.field import strange_notes
from fieldwise.jobs.track.batches import ID, REJECTED, ROW, TRUTH, StreamFile, packed, priors_of, unpacked
from fieldwise.jobs.track.corrections import Corrections, answered
from fieldwise.jobs.track.journal import PROVISIONAL, Decisions, Journal
from fieldwise.tables import csv_text, write_csv
from fieldwise.tracking.rejects import MOST_REJECTS

STATE, HISTORY, PICTURE = "tracker.fieldwise", "forecast.csv", "forecast.png"
_HELD_ROWS, _HELD_CELLS = 10_000, 500_000
_TELLING_ROWS = 10  # fewer may well have only new categories
_JOURNAL_ROWS, _JOURNAL_ENTRIES = 20_000, 500


@dataclass
class Position:
    """How far the command has come. Its fields are the keys of the tracker's saved note."""

    job: dict[str, str]
    decisions: tuple[int, int] = (0, 0)
    source_rows: int = 0
    source_checksum: int = 0
    first_checksum: int = 0
    """With the two above, what tells whether an input starts with the rows already decided."""
    held: Array | None = None
    """Recent and rejected rows, packed, so that a correction can name them."""
    taught: dict[str, str] = field(default_factory=dict)
    reasons: dict[str, int] = field(default_factory=dict)
    scored: int = 0
    right: int = 0
    copies: int = 0
    unfinished: Array | None = None
    """The input's last row, packed, if it had no line end. It was decided after this state was saved."""


def save_state(folder: Folder, tracker: Tracker, position: Position) -> None:
    with replacing(folder.path / STATE, folder.allowed) as scratch:
        tracker.save(scratch, vars(position))


@dataclass
class TrackedStream:
    options: TrackOptions
    folder: Folder
    ledger: Ledger
    tracker: Tracker
    position: Position
    source: StreamFile
    journal: Journal
    decisions: Decisions
    corrections: Corrections | None
    stale: bool = True
    """Whether the forecast and the second look on disk are behind."""
    _unsaved: list[pa.Table] = field(default_factory=list)
    _events_seen: int = 0
    _echoed: bool = False
    _looked: bool = False
    _last_written: bytes = b""
    _provisional: bool = False

    def recover(self) -> None:
        """Decide again what was journalled after the state was last saved."""
        for batch in map(unpacked, self.journal.entries()):
            if batch[ROW][0].as_py() == self.tracker.rows_ + 1:
                self._decide(batch)
        self.save()

    def decide(self, batch: pa.Table, echo: bool = True) -> None:
        batch = batch.append_column(ROW, pa.array(self.tracker.rows_ + 1 + np.arange(len(batch))))
        if not self._provisional:
            self.journal.append(packed(batch))
        if not self._looked and len(batch) >= _TELLING_ROWS:
            self._looked = True
            for note in strange_notes(self.source.file.strange_columns(batch)):
                self.folder.listener.note(note)
        columns = self._decide(batch)
        if echo and self.options.echo:
            self.folder.listener.output(csv_text(columns, header=not self._echoed))
            self._echoed = True
        if len(self._unsaved) >= _JOURNAL_ENTRIES or sum(map(len, self._unsaved)) >= _JOURNAL_ROWS:
            self.save()

    def decide_provisionally(self, batch: pa.Table) -> None:
        """Decide a row that may be half written. No state is saved after it, so to resume is to decide it anew."""
        self.position.unfinished = np.frombuffer(packed(batch), np.uint8)
        self.save()
        self._provisional = True
        self.decide(batch)
        self.take_answers()

    @property
    def unfinished(self) -> pa.Table | None:
        return None if self.position.unfinished is None else unpacked(self.position.unfinished.tobytes())

    def take_answers(self) -> None:
        """Answers are not journalled, so the state is saved before they can bear on a decision."""
        if self.corrections is not None:
            self.corrections.take(self.ledger, self.tracker, self._held)
        if self._events_seen == (events := self.ledger.history.n_events):
            return
        self._events_seen, alarms, taught = events, self.tracker.alarms_, self.position.taught
        if new := [(place, label) for place, label in answered(self.ledger) if taught.get(str(place.key)) != label]:
            try:
                self.tracker.teach(pa.Table.from_pylist([place.cells for place, _ in new]), [label for _, label in new])
            except InputError as error:
                self.folder.listener.note(f"The answers were not taken: {error}")
                return
            taught |= {str(place.key): label for place, label in new}
            self.stale = True
            self.save()
            self._announce(alarms)

    def save(self) -> None:
        if self._provisional:
            return
        held = self._held()
        self.position.held = None if held is None else np.frombuffer(packed(held), np.uint8)
        self.position.decisions = self.decisions.mark()
        save_state(self.folder, self.tracker, self.position)
        self.journal.clear()
        self._unsaved = []

    def publish(self, stage: Stage) -> None:
        """Save, take a second look at the rejects, and draw the forecast."""
        from fieldwise.report.track_picture import track_figure

        self.save()
        again, held, history = self.tracker.second_look(), self._held(), self.tracker.history_
        if self._provisional:
            self.folder.remember(**{PROVISIONAL: self._last_written.hex()})
        if held is not None:
            rejects = held.take(np.searchsorted(held[ROW].to_numpy(), again["row"]))
            write_csv(stage(SECOND_LOOK), self._columns(rejects, again))
        write_csv(stage(HISTORY), {name: history[name].round(4) for name in history.dtype.names})
        track_figure(self.tracker).savefig(stage(PICTURE), dpi=100)
        self.stale = False

    @property
    def tally(self) -> Tally:
        position = self.position
        return Tally(self.tracker.rows_, Counter(position.reasons), position.scored, position.right, position.copies)

    def _decide(self, batch: pa.Table) -> dict[str, object]:
        tracker, position = self.tracker, self.position
        alarms, dropped = tracker.alarms_, tracker.dropped_
        table = tracker.track(batch, priors_of(batch), details=True)
        decided = {name: table[name].to_numpy() for name in COLUMNS}
        columns, first = self._columns(batch, decided), self.decisions.is_empty
        # Without a byte-order mark, Excel takes UTF-8 for a Windows code page.
        plain = "".join([*tracker.classes_.tolist(), *columns]).isascii()
        self._last_written = csv_text(columns, header=first).encode("utf-8-sig" if first and not plain else "utf-8")
        self.decisions.write(self._last_written)
        position.unfinished = None

        if not position.source_rows:
            position.first_checksum = self.source.checksum(batch.slice(0, 1))
        position.source_rows += len(batch)
        position.source_checksum = self.source.checksum(batch, position.source_checksum)
        labels = batch[TRUTH].to_numpy().copy()
        labels[copies := self.source.file.copies(batch, labels)] = None
        position.copies += int(copies.sum())
        tally = self.tally.add(decided).score(mark(decided["decision"], labels, tracker.classes_))
        position.reasons, position.scored, position.right = dict(tally.reasons), tally.scored, tally.right
        self._unsaved.append(batch.append_column(REJECTED, table["rejected"]))
        self.stale = True
        self._announce(alarms)
        if tracker.dropped_ != dropped:
            without = ", ".join(map(repr, tracker.dropped_))
            note = f"Refitted without {without}, now empty or stuck." if without else "All columns are back in use."
            self.folder.listener.note(note)
        return columns

    def _announce(self, known: tuple[object, ...]) -> None:
        for alarm in self.tracker.alarms_:
            if alarm not in known:
                self.folder.listener.note(str(alarm))

    def _columns(self, batch: pa.Table, decided: Any) -> dict[str, object]:
        return decision_columns(self.options.id, batch[ROW if self.options.id is None else ID], decided)

    def _held(self) -> pa.Table | None:
        """The latest rows and the latest rejects."""
        parts = ([] if self.position.held is None else [unpacked(self.position.held.tobytes())]) + self._unsaved
        if not parts:
            return None
        rows = pa.concat_tables(parts)
        kept = np.arange(len(rows)) >= len(rows) - min(_HELD_ROWS, max(_HELD_CELLS // rows.num_columns, MOST_REJECTS))
        kept[np.flatnonzero(rows[REJECTED].to_numpy())[-MOST_REJECTS:]] = True
        return rows.filter(kept)
