"""A job's ledger, and the view of it from today's field.

The ledger speaks of items and classes by numbers that never change. So an item may move to another row, and a class
may get another name, and no answer moves.
"""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from fieldwise.answers.entries import Describe, Entry, Place
from fieldwise.answers.history import OWNER, PAGE, Event, History, Kind
from fieldwise.answers.store import Store

LEDGER = "ledger.sqlite"
_EDITION = "edition"


class Ledger:
    places: dict[int, Place]
    """Where each item was last seen."""
    items: dict[int, int]
    """Those that are in the field, by their rows."""

    def __init__(self, path: Path | None) -> None:
        self._store = Store(path)
        try:
            self._load()
        except BaseException:
            self.close()
            raise

    @classmethod
    def read(cls, path: Path) -> "Ledger":
        """A copy in memory, without the decisions. Nothing that is added to it reaches the file."""
        copy = cls(None)
        if path.exists():
            with closing(Store(path)) as original:
                for table in ("events", "places", "facts"):
                    for row in original.rows(table):
                        copy._store.append(table, row)
            copy._load()
        return copy

    def close(self) -> None:
        self._store.close()

    def commit(self) -> None:
        self._store.commit()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What the block adds is on the disk when it ends. After an error, what was not committed is gone."""
        try:
            yield
            self.commit()
        except BaseException:
            self._store.rollback()
            self._load()
            raise

    @property
    def entries(self) -> dict[int, Entry]:
        """The field's answered and skipped items by their rows, from the first that came up."""
        history, entries = self.history, {}
        for item, event in history.standing.items():
            if (row := self.row_of(item)) is not None and (drawn := history.draws[item]).drawn_row is not None:
                draw = drawn.probability, drawn.round or 0, drawn.frame, row - drawn.drawn_row
                votes, doubt = history.ballot(item) if history.has_team else {}, history.consensus.doubts.get(item, 0.0)
                entries[row] = Entry(row, history.label(event), *draw, None, votes, doubt)
        return entries

    @property
    def answers(self) -> list[Entry]:
        """In the order of the field."""
        return [entry for _, entry in sorted(self.entries.items()) if entry.label is not None]

    @property
    def digest(self) -> str:
        """Of the answers as they stand."""
        return hashlib.sha256(ascii([(entry.row, entry.label) for entry in self.answers]).encode()).hexdigest()

    @property
    def n_absent(self) -> int:
        """The answers whose items are not in the field now."""
        standing = self.history.standing.items()
        return sum(event.class_id is not None and self.row_of(item) is None for item, event in standing)

    def add(self, entry: Entry, place: Place, origin: str = PAGE, *, settles: bool = False, **more: Any) -> None:
        """Give the author's answer for an item or, with no label, skip it. One that `settles` it overrules all."""
        if (item := self.items.get(entry.row)) is None:
            self._put(item := 1 + len(self.places), place)
        before = self.history.ballot(item).get(author := entry.author or OWNER)
        kind: Kind = "skip" if entry.label is None else "answer" if before in (None, entry.label) else "correction"
        class_id = None if entry.label is None else self.class_id(entry.label, origin)
        more |= {"author": author, "item": item, "class_id": class_id, "drawn_row": entry.row - entry.moved}
        more |= {"probability": entry.probability, "round": entry.round, "frame": entry.frame}
        self.append(Event("settlement" if settles else kind, origin, **more))

    def withdraw(self, row: int, origin: str) -> None:
        """Everyone's answers."""
        self.append(Event("withdrawal", origin, item=self.items[row]))

    def undo(self, row: int, author: str = OWNER) -> None:
        self.append(Event("undo", PAGE, author=author, item=self.items[row]))

    def class_id(self, name: str, origin: str) -> int:
        """A name that no class has makes a new one."""
        names = self.history.names
        if (found := next((number for number in names if names[number] == name), None)) is None:
            self.append(Event("class", origin, class_id=(found := 1 + len(names)), name=name))
        return found

    def rename(self, renames: Mapping[str, str], origin: str) -> None:
        """All at once, so that two classes may swap their names. To take another class's name is to merge with it."""
        for class_id, name in list(self.history.names.items()):
            if renames.get(name, name) != name:
                self.append(Event("class", origin, class_id=class_id, name=renames[name]))

    @property
    def renamed(self) -> dict[str, str]:
        """Today's name for each one that has gone out of use."""
        names = self.history.names
        return {old: names[number] for old, number in self.history.former_names.items() if old not in names.values()}

    def under_todays_names(self, by_class: Mapping[str, str]) -> dict[str, str]:
        """In the same order. A class into which another was merged keeps its own value."""
        renamed = self.renamed
        return {renamed.get(name, name): value for name, value in by_class.items() if renamed.get(name) not in by_class}

    @property
    def edition(self) -> str | None:
        """A digest of the field as it was last seen."""
        return self.facts.get(_EDITION)

    def move_to(self, edition: str, rows: Mapping[int, int], describe: Describe) -> None:
        """The field is now this one, in which the items that are still there have these rows."""
        known = dict(self.items)
        self.note(_EDITION, edition)
        self.items = {}
        for (item, row), place in zip(rows.items(), describe(list(rows.values())), strict=True):
            if known.get(row) == item and (self._editions[item], self.places[item].key) == (edition, place.key):
                self.items[row] = item
            else:
                self._put(item, place)

    def note(self, name: str, value: Any) -> None:
        """Set one of the `facts`."""
        if self.facts.get(name) != (stored := json.loads(text := json.dumps(value))):
            self._store.append("facts", {"name": name, "value": text})
            self.facts[name] = stored

    def issue(self, rows: str, decisions: pa.Table) -> None:
        """Keep the next chunk of the first decisions for the field whose `rows` have this digest."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, decisions.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(decisions)
        self._store.append("decisions", {"rows": rows, "chunk": memoryview(sink.getvalue())})

    def issued(self, **rows: str) -> Iterator[pa.Table]:
        """The chunks of first decisions, from the earliest: all, or those for these `rows`."""
        return (pa.ipc.open_stream(row["chunk"]).read_all() for row in self._store.rows("decisions", **rows))

    def row_of(self, item: int) -> int | None:
        row = self.places[item].row
        return row if self.items.get(row) == item else None

    def append(self, event: Event) -> None:
        self._store.append("events", vars(event))
        self.history.apply(event)

    def _load(self) -> None:
        self.history = History()
        self.facts: dict[str, Any] = {row["name"]: json.loads(row["value"]) for row in self._store.rows("facts")}
        self.places = {}
        self._editions: dict[int, str | None] = {}
        for row in self._store.rows("events"):
            self.history.apply(Event(**row))
        for row in self._store.rows("places"):
            item = row["item"]
            self._editions[item] = row["edition"]
            self.places[item] = Place(row["row"], row["id"], row["key"], json.loads(row["cells"], object_hook=_decoded))
        self.items = {self.places[item].row: item for item, its in self._editions.items() if its == self.edition}

    def _put(self, item: int, place: Place) -> None:
        cells = json.dumps(place.cells, default=_encoded)
        self._store.append("places", vars(place) | {"item": item, "edition": self.edition, "cells": cells})
        self.places[item], self._editions[item], self.items[place.row] = place, self.edition, item


def _encoded(image: bytes) -> dict[str, list[str]]:
    return {"base64": [base64.b64encode(image).decode()]}


def _decoded(found: dict[str, Any]) -> Any:
    return base64.b64decode(found["base64"][0]) if isinstance(found.get("base64"), list) else found
