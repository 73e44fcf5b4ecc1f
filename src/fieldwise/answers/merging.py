"""The one set of rules by which a file's lines become events of the ledger.

It is a three-way merge. A line counts only if its file has not said so before, so no file overrules a correction by
being read again. A line that contradicts an answer which its writer cannot have known of is a clash, and is refused.
All of that is between one author's answers. Different people's are votes, which the owner's own files can overrule.
"""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fieldwise.answers.entries import AnswerFile, Describe, Entry
from fieldwise.answers.history import OWNER, PAGE, Event, timestamp
from fieldwise.answers.ledger import Ledger
from fieldwise.errors import InputError
from fieldwise.tables.labelled import respell

_CLOCK_TICK = 0.05  # seconds by which a file's time may lag
_MOST_NAMED = 10


@dataclass
class Merger:
    """Takes in the files of one command. Among those of one author, a later one corrects an earlier."""

    ledger: Ledger
    classes: Sequence[str]
    """Those that are known without any answer."""
    describe: Describe
    name_of: Callable[[int], str] = "row {}".format
    notes: list[str] = field(default_factory=list)
    """Sentences on what is new."""
    _taken: set[tuple[int, str]] = field(default_factory=set)
    _authors: dict[str, str] = field(default_factory=dict)

    def news(self, file: AnswerFile) -> list[Entry]:
        """The lines that would answer an item, or change its answer."""
        history, standing = self.ledger.history, self.ledger.history.standing
        fresh = (entry for _, entry in self.spelled(file) if not self._is_known(file, entry))
        return [entry for entry in fresh if history.label(self._current(entry, standing)) != entry.label]

    def author(self, entry: Entry) -> str:
        """As the name was first spelled."""
        if not self._authors:
            known = [OWNER, *(event.author for said in self.ledger.history.said.values() for event in said)]
            self._authors = {name.casefold(): name for name in known}
        return self._authors.setdefault((name := entry.author or OWNER).casefold(), name)

    def take(self, file: AnswerFile) -> None:
        saved, fresh, passed, clashes = file.path.stat().st_mtime, [], 0, []
        standing = self.ledger.history.standing
        for line, entry in self.spelled(file):
            current = self._current(entry, standing)
            differs = current is not None and self.ledger.history.label(current) != entry.label
            if self._is_known(file, entry):
                passed += differs
            elif not (current and differs and self._is_in_doubt(file, saved, entry, current)):
                fresh.append((line, entry))
            elif entry.label in map(self.ledger.history.label, self._said(entry)):
                passed += 1
            else:
                clashes.append(self._clash(file.where(line), entry, current))
        if clashes:
            more = f" So do {len(clashes) - 3:,} more lines." * (len(clashes) > 3)
            raise InputError(
                f"{' '.join(clashes[:3])}{more} Nothing was changed. Empty such a line to keep the other answer, or "
                "first correct that one, on the page or in kept_answers.csv."
            )
        if passed:
            self.notes.append(f"{file.path} has answers that were corrected since ({passed:,}). The later ones stand.")
        self._add(file, fresh, origin=file.path.name, time=timestamp(saved), digest=file.digest)

    def take_edits(self, file: AnswerFile, exported: Mapping[int, int]) -> None:
        """What a person has changed in our own export, which gave these items these classes."""
        ledger, spelled = self.ledger, self.spelled(file)
        was = {row: ledger.history.names[exported[item]] for row, item in ledger.items.items() if item in exported}
        changed = [(line, entry) for line, entry in spelled if was.get(entry.row) != entry.label]
        self._add(file, changed, origin=file.path.name, time=timestamp(file.path.stat().st_mtime))
        self._taken.clear()
        if gone := sorted((was.keys() & ledger.entries.keys()) - {entry.row for _, entry in spelled}):
            for row in gone:
                ledger.withdraw(row, file.path.name)
            some = ", ".join(map(self.name_of, gone[:_MOST_NAMED]))
            self.notes.append(f"Answers whose lines are gone from {file.path} are withdrawn ({len(gone):,}): {some}.")

    def spelled(self, file: AnswerFile) -> list[tuple[int, Entry]]:
        """Each author's first line for an item and its entry, with the label as its class is called today."""
        known, renamed = self._known_classes(), self.ledger.renamed
        typed = respell([str(entry.label) for entry in file.entries], [*renamed, *known])
        lines: dict[tuple[int, str], tuple[int, Entry]] = {}
        for line, (entry, name) in enumerate(zip(file.entries, typed, strict=True)):
            label = name if name in known else renamed.get(name, name)
            key = entry.row, self.author(entry)
            if (first := lines.setdefault(key, (line, replace(entry, label=label)))[1].label) != label:
                twice = f"{self.name_of(entry.row)} is answered twice, as {first!r} and {label!r}"
                raise InputError(f"{file.where(line)}: {twice}. Keep one, or say who gave each under 'answered by'.")
        return list(lines.values())

    def _known_classes(self) -> list[str]:
        return list(dict.fromkeys([*(str(entry.label) for entry in self.ledger.answers), *self.classes]))

    def _said(self, entry: Entry) -> list[Event]:
        said, author = self.ledger.history.said.get(self.ledger.items.get(entry.row, 0), []), self.author(entry)
        return [event for event in said if event.author == author]

    def _overrules(self, entry: Entry) -> bool:
        others = self.ledger.history.ballot(self.ledger.items.get(entry.row, 0)).keys() - {OWNER}
        return bool(others) and self.author(entry) == OWNER

    def _current(self, entry: Entry, standing: Mapping[int, Event]) -> Event | None:
        """The answer that this line would replace."""
        item = self.ledger.items.get(entry.row, 0)
        own = self.ledger.history.votes.get(item, {}).get(self.author(entry))
        current = standing.get(item) if self._overrules(entry) else own
        return current if current and current.class_id is not None else None

    def _is_known(self, file: AnswerFile, entry: Entry) -> bool:
        """Whether this is what the file said last time, under this name or, in the same words, under another."""
        if own := [event for event in self._said(entry) if event.origin == file.path.name]:
            return self.ledger.history.label(own[-1]) == entry.label
        return any(event.digest == file.digest for event in self._said(entry))

    def _is_in_doubt(self, file: AnswerFile, saved: float, entry: Entry, current: Event) -> bool:
        """Whether the line may have been written without knowledge of the answer that stands."""
        if (entry.row, self.author(entry)) in self._taken:
            return False
        said = self._said(entry)
        # One of our sheets was blank when it went out. Only a copy of the export shows the page's answer.
        drawn = self.ledger.history.draws[self.ledger.items[entry.row]]
        is_sheet = entry.round not in (0, drawn.round) or any(event.origin == file.path.name for event in said)
        is_old_copy = entry.round > 0 and entry.label in map(self.ledger.history.label, said)
        return timestamp(saved + _CLOCK_TICK) < current.time or (current.origin == PAGE and (is_sheet or is_old_copy))

    def _clash(self, where: str, entry: Entry, current: Event) -> str:
        source = "on the page" if current.origin == PAGE else f"in {current.origin}"
        other = f"it was answered {self.ledger.history.label(current)!r} {source}"
        return f"{where}: {self.name_of(entry.row)} is {entry.label!r} here, but {other}."

    def _add(self, file: AnswerFile, lines: list[tuple[int, Entry]], **source: Any) -> None:
        known, changes, standing = self._known_classes(), [], self.ledger.history.standing
        self.notes += _new_classes(file, [each for each in lines if each[1].label not in known], known)
        for (_, entry), place in zip(lines, self.describe([entry.row for _, entry in lines]), strict=True):
            if (before := self.ledger.history.label(self._current(entry, standing))) not in (None, entry.label):
                changes.append(
                    f"The answer for {self.name_of(entry.row)} was changed from {before!r} to {entry.label!r}."
                )
            author, settles = self.author(entry), self._overrules(entry) and before != entry.label
            self.ledger.add(replace(entry, author=author), place, settles=settles, **source)
            self._taken.add((entry.row, author))
        more = len(changes) - _MOST_NAMED
        self.notes += changes[:_MOST_NAMED] + [f"So were {more:,} more in {file.path}."] * (more > 0)


def _new_classes(file: AnswerFile, lines: list[tuple[int, Entry]], known: list[str]) -> list[str]:
    """A new class may be a typing error, so its first line is named."""
    first = {str(entry.label): line for line, entry in lines[::-1]}
    if not (first and known):
        return []
    notes = []
    for name, line in sorted(first.items())[:_MOST_NAMED]:
        guess = "".join(f" Was {near!r} meant?" for near in difflib.get_close_matches(name, known, 1))
        notes.append(f"{file.where(line)}: {name!r} is a new class.{guess} If it is a slip, mend that line.")
    return notes
