"""An operator's file of late corrections, which may change while the stream runs."""

import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from fieldwise.answers import AnswerFile, Entry, Ledger, Place
from fieldwise.answers.merging import Merger
from fieldwise.core.keys import canonical
from fieldwise.errors import InputError
from fieldwise.field.tracker import Tracker
from fieldwise.jobs.rows.field import FieldFile
from fieldwise.jobs.rows.matching import compare_cells, id_keys, positions_of
from fieldwise.jobs.table.sheet import Sheet
from fieldwise.jobs.track.batches import ID, ROW
from fieldwise.tables.labelled import may_be_class, respell


@dataclass(frozen=True)
class Correction:
    """One line of the file."""

    line: int
    name: str | None
    """The row's id or number."""
    label: str
    features: pa.Table | None


@dataclass
class Corrections:
    """A line names its row by number or id, if the row is still held, or else carries the row's feature columns."""

    path: Path
    stream: FieldFile
    warn: Callable[[str], None]
    waiting: dict[str, Correction] = field(default_factory=dict)
    """Those that are not in the ledger, by a key that stays the same as the file grows."""
    _version: tuple[int, int] | None = None

    def take(self, ledger: Ledger, tracker: Tracker, held: Callable[[], pa.Table | None]) -> None:
        """Put what is new or changed into the ledger, once its row is found. A bad file never stops the stream."""
        try:
            self._reread(tracker, ledger)
            rows = held() if self.waiting else None
            found = {} if rows is None else self._held_rows(rows)
            for key, correction in self.waiting.items():
                is_ahead = self.stream.id is None and float(correction.name or 0) > tracker.rows_
                if key not in found and correction.features is not None and not is_ahead:
                    found[key] = correction.features
            if found:
                with ledger.transaction():
                    self._merge(ledger, found, tracker.classes_.tolist())
        except (InputError, OSError) as error:
            self.warn(f"The answers were not read: {error}")

    def _merge(self, ledger: Ledger, found: dict[str, pa.Table], classes: list[str]) -> None:
        """A stream has no end, so the ledger's rows count its answered items, and their keys tell which they are."""
        rows, lines = {place.key: place.row for place in ledger.places.values()}, list(map(self.waiting.pop, found))
        places = {}
        for (key, features), line in zip(found.items(), lines, strict=True):
            row = rows.setdefault(key, len(rows) + 1)
            places[row] = Place(row, line.name, key, *features.to_pylist())
        entries = [Entry(row, line.label) for row, line in zip(places, lines, strict=True)]
        merger = Merger(ledger, classes, lambda rows: [places[row] for row in rows], lambda row: repr(places[row].key))
        merger.take(AnswerFile(self.path, entries, lambda at: self._sheet.table.where(lines[at].line)))
        for note in merger.notes:
            self.warn(note)

    def _held_rows(self, rows: pa.Table) -> dict[str, pa.Table]:
        """The one row that each line names, unless the line's own cells show that it means another."""
        names = rows[ROW if self.stream.id is None else ID].cast(pa.string()).combine_chunks()
        exact, loose = positions_of(names.to_pylist()), positions_of(id_keys(names).to_pylist())
        keys = id_keys(pa.array([correction.name for correction in self.waiting.values()], pa.string())).to_pylist()
        named = {}
        for (key, correction), id_key in zip(list(self.waiting.items()), keys, strict=True):
            options = (exact[correction.name] or loose[id_key]) if correction.name else []
            if len(options) == 1:
                named[key] = options[0]
            elif options and correction.features is None:
                several = f"{len(options)} rows have the {self.stream.id} {self.waiting.pop(key).name!r}"
                self.warn(f"{self._sheet.table.where(correction.line)}: {several}. Add that row's feature columns.")
        if not named:
            return {}
        features = rows.select(self.stream.columns.names).take(list(named.values()))
        lines = np.array([self.waiting[key].line for key in named], np.intp)
        differing = compare_cells(self._sheet, lines, features, by_id=True)[1]
        return {key: features.slice(at, 1) for at, key in enumerate(named) if not differing[at]}

    def _reread(self, tracker: Tracker, ledger: Ledger) -> None:
        status = self.path.stat() if self.path.exists() else None  # an editor may be saving it
        if status is None or self._version == (version := (status.st_mtime_ns, status.st_size)):
            return
        self._version, sheet = version, Sheet.read(self.path, self.stream)
        table, classes, names = sheet.table, tracker.classes_.tolist(), _names(sheet)
        if not (any(map(table.find, tracker.columns_.names)) or sheet.own("row")):
            table.require(self.stream.id or "row")
        whole = not any(names) or all(map(table.find, tracker.columns_.names))
        features = self.stream.read(table).features if whole and len(table) else None
        read = None if features is None else tracker.columns_.without_vectors(tracker.columns_.read(features))
        values = None if read is None else list(map(zlib.crc32, canonical(read)))
        latest = {key: line for line, key in enumerate(self._keys(names, values))}
        labels, self._sheet, self.waiting = respell(sheet.labels.tolist(), classes), sheet, {}
        known = {place.key: label for place, label in answered(ledger)}
        for key, line in latest.items():
            if self.stream.unlabelled is None and not may_be_class(labels[line], classes):
                self.warn(f"{table.where(line)}: {labels[line]!r} may mean no label, and is skipped.")
            elif known.get(key) != labels[line]:
                cells = None if features is None else features.slice(line, 1)
                self.waiting[key] = Correction(line, names[line], labels[line], cells)

    def _keys(self, names: list[str | None], values: list[int] | None) -> list[str]:
        """A later line with the same key corrects an earlier one. A twin, or another row with that id, has its own."""
        keys, first = [], dict[str, int]()
        twins: Counter[int] = Counter()
        for line, name in enumerate(names):
            if values is None:
                keys.append(name or f"answer {line + 1}")
            elif name:
                keys.append(name if first.setdefault(name, values[line]) == values[line] else f"{name} {values[line]}")
            else:
                keys.append(f"values {values[line]}" + "'" * twins[values[line]])
                twins[values[line]] += 1
        return keys


def answered(ledger: Ledger) -> list[tuple[Place, str]]:
    return [(ledger.places[ledger.items[entry.row]], str(entry.label)) for entry in ledger.answers]


def _names(sheet: Sheet) -> list[str | None]:
    if sheet.field.id is not None:
        return sheet.ids().to_pylist()
    numbers = sheet.table.numbers(sheet.own("row")) if sheet.own("row") else sheet.numbers("row")
    return [None if np.isnan(number) else f"{number:.15g}" for number in numbers]
