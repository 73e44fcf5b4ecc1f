"""Start a ledger from a folder that has none, as releases 0.1 and 0.2 left them."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fieldwise.answers.classes import LABELLED
from fieldwise.answers.entries import AnswerFile, Entry
from fieldwise.answers.history import PAGE, timestamp
from fieldwise.answers.ledger import Ledger
from fieldwise.answers.merging import Merger


def adopt_classes(ledger: Ledger, summary: Path) -> None:
    """The last run's classes, though not their rows, so that one which has been renamed since is asked about."""
    with suppress(FileNotFoundError, KeyError, TypeError, ValueError):
        names = json.loads(summary.read_bytes())["classes"]
        ledger.note(LABELLED, [(-number, str(name)) for number, name in enumerate(names, 1)])


def adopt_answers(merger: Merger, kept: AnswerFile | None, record: Mapping[str, str], frame: str) -> None:
    """The answers were in kept_answers.csv, and the skips in the record. Each on the page was a round of its own."""
    entries = [entry for _, entry in merger.spelled(kept)] if kept else []
    skips = [] if any(entry.moved for entry in entries) else json.loads(record.get("skipped", "{}")).values()
    answered = {entry.row for entry in entries}
    entries += [
        Entry(row, None, drawn, round, frame) for own in skips for row, drawn, round in own if row not in answered
    ]
    entries.sort(key=lambda entry: entry.round)
    rounds, time = Counter(entry.round for entry in entries), timestamp(kept.path.stat().st_mtime if kept else None)
    for entry, place in zip(entries, merger.describe([entry.row for entry in entries]), strict=True):
        origin = kept.path.name if kept and not (entry.round and rounds[entry.round] == 1) else PAGE
        merger.ledger.add(entry, place, origin, time=time)
