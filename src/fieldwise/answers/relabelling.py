"""What the owner has changed about the labelled rows on the page. Their file is never written to."""

from collections.abc import Sequence

from fieldwise.answers.classes import LABELLED
from fieldwise.answers.history import PAGE
from fieldwise.answers.ledger import Ledger
from fieldwise.sources.renaming import find_renames

_NAMES, _ROWS = "labelled classes", "corrected labels"


def rename_labelled(ledger: Ledger, old: str, new: str) -> None:
    names = {own: new if now == old else now for own, now in ({old: old} | ledger.facts.get(_NAMES, {})).items()}
    ledger.note(_NAMES, {own: now for own, now in names.items() if own != now})


def correct_labelled(ledger: Ledger, key: int, was: str, now: str) -> None:
    """For the labelled row with this lasting key, which has the class `was`."""
    rows, names = ledger.facts.get(_ROWS, []), ledger.history.names
    earlier = next((row for row in rows if row[0] == key and names[row[2]] == was), None)
    first = earlier[1] if earlier else ledger.class_id(was, PAGE)
    own = [[key, first, ledger.class_id(now, PAGE)]] * (names[first] != now)
    ledger.note(_ROWS, [row for row in rows if row is not earlier] + own)


def corrections(ledger: Ledger) -> dict[tuple[int, str], str]:
    """By a corrected row's key and class, the class that its file gives it."""
    names = ledger.history.names
    return {(key, names[now]): names[was] for key, was, now in ledger.facts.get(_ROWS, []) if names[was] != names[now]}


def has_relabelled(ledger: Ledger) -> bool:
    return bool(ledger.facts.get(_NAMES) or ledger.facts.get(_ROWS))


def relabelled(ledger: Ledger, keys: Sequence[int], labels: Sequence[str]) -> tuple[list[str], list[str]]:
    """The rows' classes as they stand, and sentences on that. A correction lapses once the file's label changes."""
    names = {own: now for own, now in ledger.facts.get(_NAMES, {}).items() if own in set(labels)}
    rows = [(key, names.get(label, label)) for key, label in zip(keys, labels, strict=True)]
    fixed = corrections(ledger)
    others = (tuple(row) for row in ledger.facts.get(LABELLED, []) if tuple(row) not in fixed)
    today = find_renames(others, rows, (), {})
    changes = {(key, today.get(was, was)): today.get(now, now) for (key, now), was in fixed.items()}
    notes = [f"The labelled rows' class {own!r} is called {now!r}, as on the page." for own, now in names.items()]
    if count := sum(row in changes for row in rows):
        notes.append(f"Labels that were corrected on the page ({count:,}) count in place of those in their file.")
    if lost := len({key for key, _ in changes} - set(keys)):
        notes.append(f"Labels that were corrected on the page ({lost:,}) are not used, as their rows have changed.")
    return [changes.get(row, row[1]) for row in rows], notes
