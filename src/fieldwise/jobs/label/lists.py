"""The views that list items. None says which items are the audit's, or what the model would decide for an open one."""

from dataclasses import asdict
from typing import Any

from fieldwise.answers.consensus import is_disputed
from fieldwise.answers.entries import votes_text
from fieldwise.answers.history import OWNER
from fieldwise.jobs.label.answers import PageAnswers, Snapshot
from fieldwise.jobs.label.job import Items, Listed

FOR_ALL, FOR_OWNER = ("answers", "rejected"), ("suspects", "disputes")
_PAGE, _SMALL = 25, 120
_PREVIEW_CELLS, _PREVIEW_CHARACTERS = 6, 200


def answers(given: PageAnswers, person: str) -> list[Listed]:
    """The owner sees all that stand, and anyone else their own."""
    with given.lock:
        if person == OWNER:
            found = [(entry.row, entry.label, votes_text(entry)) for entry in given.now.entries.values()]
        else:
            found = [(row, votes[person], "") for row, votes in given.votes.items() if person in votes]
    return [Listed(row, label, "Skipped" if label is None else note) for row, label, note in reversed(found)]


def disputes(given: Snapshot) -> list[Listed]:
    """The most doubtful first."""
    found = sorted((entry for entry in given.entries.values() if is_disputed(entry.votes)), key=lambda e: -e.doubt)
    return [Listed(entry.row, entry.label, f"{votes_text(entry)}. {_lean(entry.doubt)}") for entry in found]


def page_of(found: list[Listed], start: int, items: Items) -> dict[str, Any]:
    """Past the end, it is the last page."""
    start = min(start, max(len(found) - 1, 0) // _PAGE * _PAGE)
    previews = [_preview(listed, items) for listed in found[start : start + _PAGE]]
    return {"total": len(found), "start": start, "size": _PAGE, "items": previews}


def _lean(doubt: float) -> str:
    return "Too close to call" if doubt > 0.4 else f"By their records, {min(1 - doubt, 0.99):.0%} for what stands"


def _preview(listed: Listed, items: Items) -> dict[str, Any]:
    item = items.item(listed.row, _SMALL)
    cells = [f"{name} {cell}" for name, cell in item.cells.items() if cell and not item.pictures][:_PREVIEW_CELLS]
    text = " \N{MIDDLE DOT} ".join([*filter(None, item.texts.values())] or cells)[:_PREVIEW_CHARACTERS]
    shown = {"row": listed.row, "label": listed.label, "note": listed.note, "name": item.name, "text": text}
    return shown | {"picture": asdict(item.pictures[0]) if item.pictures else None}
