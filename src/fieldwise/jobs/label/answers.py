"""The page's changes to the ledger. Each is on the disk before it counts."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from fieldwise.answers import Entry
from fieldwise.answers.classes import note_labelled
from fieldwise.answers.consensus import Consensus
from fieldwise.answers.history import OWNER, PAGE, UNREADABLE
from fieldwise.answers.relabelling import correct_labelled, rename_labelled
from fieldwise.errors import InputError
from fieldwise.jobs.label.classes import Classes
from fieldwise.jobs.pipeline import SheetJob

_MOST_CHANGES = 100  # that the page is told of


@dataclass(frozen=True)
class Snapshot:
    """The answers at one moment, for another thread."""

    version: int
    entries: Mapping[int, Entry]
    """The answers that stand and the skips, by row, from the first."""
    consensus: Consensus

    @property
    def answers(self) -> list[Entry]:
        return [entry for _, entry in sorted(self.entries.items()) if entry.label is not None]


@dataclass(frozen=True)
class Undoable:
    number: int
    row: int
    label: str | None


class PageAnswers:
    """Hold its `lock` to change it, or to read `votes`."""

    classes: Classes

    def __init__(self, job: SheetJob[Any], descriptions: Mapping[str, str]) -> None:
        """Answers that wait on a sheet are taken in first."""
        self._job, self._ledger, self._edition, record = job, job.ledger, job.ledger.edition, job.folder.record
        self.lock, self._writing = threading.RLock(), threading.Lock()
        self.target = float(record["target"]) if record.get("target") else None
        self.votes: dict[int, dict[str, str | None]] = {}
        """By row, what each person has said of it. None is a skip."""
        self.version = self.revised = self._exported = 0
        """How many changes there have been, and the last that did more than add an answer."""
        self._changes: dict[str, list[Undoable]] = {}
        self._snapshot: Snapshot | None = None

        def begin() -> None:
            job.take_answers()
            self.classes = Classes.of(job, descriptions)

        self._change(begin)
        for note in job.notes:
            job.folder.listener.note(note)

    @property
    def n_events(self) -> int:
        return self._ledger.history.n_events

    @property
    def now(self) -> Snapshot:
        """It is worked out on demand, so that no answer waits for the label model."""
        with self.lock:
            if self._snapshot is None:
                self._snapshot = Snapshot(self.version, self._ledger.entries, self._ledger.history.consensus)
            return self._snapshot

    def changes(self, person: str) -> list[Undoable]:
        """The latest first."""
        if person not in self._changes:
            history, row_of = self._ledger.history, self._ledger.row_of
            own = (each for each in reversed(history.undoable) if each.event.author == person)
            found = (
                Undoable(each.number, row, history.label(each.event))
                for each in own
                if (row := row_of(each.item)) is not None
            )
            self._changes[person] = list(islice(found, _MOST_CHANGES))
        return self._changes[person]

    def put(self, entry: Entry, *, settles: bool = False, origin: str = PAGE) -> None:
        """Each is a round of its own. It leaves one free, since a sheet that is still out has the next."""
        last = max((drawn.round or 0 for drawn in self._ledger.history.draws.values()), default=0)
        entry, (place,) = replace(entry, round=2 + last, moved=0), self._job.describe([entry.row])
        revises = settles or (entry.author or OWNER) in self.votes.get(entry.row, ())
        self._change(lambda: self._ledger.add(entry, place, origin, settles=settles), entry.row, revises)

    def pass_over(self, entry: Entry) -> None:
        """Skip an item that no one could see. If the audit drew it, it counts as any skip does."""
        self.put(entry, origin=UNREADABLE)

    def undo(self, row: int, person: str) -> Entry:
        """Take back the person's last change of this row. Returns the item as it was drawn."""
        drawn = self._ledger.history.draws[self._ledger.items[row]]
        self._change(lambda: self._ledger.undo(row, person), row)
        return Entry(row, None, drawn.probability, frame=drawn.frame)

    def aim_at(self, target: float | None) -> None:
        with self._writing, self._job.folder.writing(target=str(target or "")):
            pass
        self.target, self._snapshot = target, None
        self.version = self.revised = self.version + 1

    def describe(self, name: str, description: str) -> None:
        """A class that is new is listed from now on, with or without answers."""
        self._change(lambda: self.classes.describe(name, description))

    def rename(self, old: str, new: str) -> None:
        """To give it another class's name is to merge the two."""

        def change() -> None:
            self._ledger.class_id(old, PAGE)
            self._ledger.rename({old: new}, PAGE)
            if any(label == old for _, label in self._job.labelled_keys):
                rename_labelled(self._ledger, old, new)

        self._relabel(change, [(key, new if label == old else label) for key, label in self._job.labelled_keys])

    def correct(self, key: int, was: str, now: str) -> None:
        """A labelled row."""
        labelled = [(key, now) if row == (key, was) else row for row in self._job.labelled_keys]
        self._relabel(lambda: correct_labelled(self._ledger, key, was, now), labelled)

    def export(self) -> None:
        """Bring kept_answers.csv up to date. It takes the lock only to read the ledger."""
        with self.lock:
            if self._exported == self.version:
                return
            version, write = self.version, self._job.exporter()
        try:
            with self._writing:
                if version > self._exported:
                    with self._job.folder.writing() as stage:
                        write(stage)
                    self._exported = version
        except OSError as error:
            note = f"The answer is kept, but its export is behind. {error.filename}: {error.strerror}."
            self._job.folder.listener.note(note)

    def _relabel(self, change: Callable[[], None], labelled: list[tuple[int, str]]) -> None:
        if labelled and len({label for _, label in labelled}) < 2:
            raise InputError("The labelled rows must keep at least two classes.")

        def with_labelled() -> None:
            change()
            note_labelled(self._ledger, labelled)

        self._change(with_labelled)
        if labelled != self._job.labelled_keys:
            self._job.labelled_keys = labelled

    def _change(self, change: Callable[[], None], row: int | None = None, revises: bool = True) -> None:
        """It touches this row, or else any."""
        ledger = self._ledger
        if ledger.edition != self._edition:
            raise InputError("The field's file has changed. Stop the command, and start it again.")
        with ledger.transaction():
            change()
            history = ledger.history
            ids = dict.fromkeys(event.class_id for votes in history.votes.values() for event in votes.values())
            classes = self.classes.followed(history.names[each] for each in ids if each is not None)
        for each in list(ledger.items) if row is None else [row]:
            if votes := history.votes.get(ledger.items[each]):
                self.votes[each] = {voice: history.label(event) for voice, event in votes.items()}
            else:
                self.votes.pop(each, None)
        self.classes, self._changes, self._snapshot, self.version = classes, {}, None, self.version + 1
        self.revised = self.version if revises else self.revised
