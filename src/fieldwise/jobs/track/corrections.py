"""An operator's file of late corrections, which may change while the stream runs."""

import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from fieldwise.core.keys import canonical
from fieldwise.errors import InputError
from fieldwise.field.tracker import Tracker
from fieldwise.jobs.field import FieldFile
from fieldwise.jobs.matching import compare_cells, id_keys, positions_of
from fieldwise.jobs.sheet import Sheet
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
    """Those that have not been taught, by a key that stays the same as the file grows."""
    _version: tuple[int, int] | None = None

    def teach(self, tracker: Tracker, held: Callable[[], pa.Table | None], taught: dict[str, str]) -> int:
        """Teach what is new or changed, note it in `taught`, and return how many. A bad file never stops the stream."""
        try:
            self._reread(tracker, taught)
        except (InputError, OSError) as error:
            self.warn(f"The answers were not read: {error}")
        rows = held() if self.waiting else None
        found = {} if rows is None else self._held_rows(rows)
        for key, correction in self.waiting.items():
            is_ahead = self.stream.id is None and float(correction.name or 0) > tracker.rows_
            if key not in found and correction.features is not None and not is_ahead:
                found[key] = correction.features
        if found:
            corrections = {key: self.waiting.pop(key) for key in found}
            if not self._teach(tracker, pa.concat_tables(found.values()), list(corrections.values())):
                return 0
            taught.update({key: correction.label for key, correction in corrections.items()})
        return len(found)

    def _teach(self, tracker: Tracker, rows: pa.Table, corrections: list[Correction]) -> bool:
        """A new class may be a slip of the pen, so its first line is named."""
        before = tracker.classes_.tolist()
        try:
            tracker.teach(rows, [correction.label for correction in corrections])
        except InputError as error:
            self.warn(f"The answers were not taken: {error}")
            return False
        for label, line in {each.label: each.line for each in corrections[::-1] if each.label not in before}.items():
            self.warn(f"{self._sheet.table.where(line)}: {label!r} is a new class. If that is a slip, mend the line.")
        return True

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

    def _reread(self, tracker: Tracker, taught: dict[str, str]) -> None:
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
        for key, line in latest.items():
            if self.stream.unlabelled is None and not may_be_class(labels[line], classes):
                self.warn(f"{table.where(line)}: {labels[line]!r} may mean no label, and is skipped.")
            elif taught.get(key) != labels[line]:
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


def _names(sheet: Sheet) -> list[str | None]:
    if sheet.field.id is not None:
        return sheet.ids().to_pylist()
    numbers = sheet.table.numbers(sheet.own("row")) if sheet.own("row") else sheet.numbers("row")
    return [None if np.isnan(number) else f"{number:.15g}" for number in numbers]
