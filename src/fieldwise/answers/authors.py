"""Whose a sheet is, if it does not say.

It is the owner's, so that a row which is passed again corrects its answer. But a sheet that mostly repeats another
person's is a second opinion, and so are three that mostly repeat each other and differ somewhere. Each of those counts
as a person, who goes by the file's name.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from fieldwise.answers.entries import AnswerFile
from fieldwise.answers.history import OWNER, Event
from fieldwise.answers.ledger import Ledger
from fieldwise.answers.merging import Merger
from fieldwise.tables.names import listed

Lines = Mapping[int, str | None]
_COPIES = "copies of sheets"
_OWN_COPY = ".filled-"


def with_authors(merger: Merger, files: Sequence[AnswerFile], export: str) -> list[AnswerFile]:
    """The files of one command, with an author on each line. Sheets that were read before are signed too."""
    ledger = merger.ledger
    earlier, signed = _earlier_sheets(ledger, export), defaultdict[str, dict[int, str | None]](dict)
    for row, item in ledger.items.items():
        for event in ledger.history.votes.get(item, {}).values():
            if event.author != OWNER and event.class_id is not None:
                signed[event.author][row] = ledger.history.label(event)
    theirs = {event.digest for said in ledger.history.said.values() for event in said if event.author != OWNER}
    files = [file for file in files if not (_OWN_COPY in file.path.name and file.digest in theirs)]
    names = _names(files, signed)
    sheets = {name: {row: ledger.history.label(each) for row, each in own.items()} for name, own in earlier.items()}
    digests = {event.digest for own in earlier.values() for event in own.values()}
    for name, file in zip(names, files, strict=True):
        for _, entry in merger.spelled(file):
            author = merger.author(entry) if entry.author else None
            if author != OWNER:
                (signed[author] if author else sheets.setdefault(name, {}))[entry.row] = entry.label
        if name in sheets and name not in earlier and file.digest in digests:  # which adds no event of its own
            if _OWN_COPY in name:
                del sheets[name]
            else:
                ledger.note(_COPIES, ledger.facts.get(_COPIES, {}) | {name: file.digest})
        digests.add(file.digest)
    people = {name for name in sheets if _is_a_person(name, sheets, signed)}
    for name in sorted(people & earlier.keys()):
        for event in earlier[name].values():
            ledger.append(replace(event, author=name))
    if new := sorted(people - signed.keys()):
        merger.notes.append(
            f"These sheets answer rows that others have, so each counts as one person's: {listed(new)}. To correct an "
            f"answer instead, edit {export}."
        )
    return [
        replace(file, entries=[replace(each, author=each.author or name) for each in file.entries])
        if name in people
        else file
        for name, file in zip(names, files, strict=True)
    ]


def _names(files: Sequence[AnswerFile], authors: Collection[str]) -> list[str]:
    """Files of one name go by their folders too."""
    counts = Counter(path.name for path in {file.path.resolve() for file in files})
    names = ((file.path.name, f"{file.path.absolute().parent.name}/{file.path.name}") for file in files)
    return [long if counts[short] > 1 or long in authors else short for short, long in names]


def _earlier_sheets(ledger: Ledger, export: str) -> dict[str, dict[int, Event]]:
    """What each sheet that still counts as the owner's has last said of each row."""
    sheets: defaultdict[str, dict[int, Event]] = defaultdict(dict)
    copies, history = ledger.facts.get(_COPIES, {}), ledger.history
    for row, item in ledger.items.items():
        said = history.said.get(item, []) if item in history.votes else []
        theirs = {event.digest for event in said if event.author != OWNER}
        for event in said:
            if event.voice == OWNER and event.digest and event.digest not in theirs and event.origin != export:
                for name in event.origin, *(name for name in copies if copies[name] == event.digest):
                    sheets[name][row] = event
    return sheets


def _is_a_person(name: str, sheets: Mapping[str, Lines], signed: Mapping[str, Lines]) -> bool:
    own = sheets[name]
    if own.keys() & signed.get(name, {}).keys() or any(_repeats(own, lines) for lines in signed.values()):
        return True
    alike = [lines for lines in sheets.values() if _repeats(own, lines)]
    return any(len(said := _said(row, alike)) > 2 and len(set(said)) > 1 for row in set(chain(*alike)))


def _repeats(one: Lines, other: Lines) -> bool:
    shared = one.keys() & other.keys()
    return 2 * sum(one[row] == other[row] for row in shared) >= max(len(shared), 1)


def _said(row: int, sheets: Iterable[Lines]) -> list[str | None]:
    return [lines[row] for lines in sheets if row in lines]
