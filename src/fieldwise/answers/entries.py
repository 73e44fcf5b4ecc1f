"""Answers and items as a job sees them: by their rows in today's field."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array


@dataclass(frozen=True)
class Entry:
    """An item that is answered or, with no label, skipped or still to be labelled."""

    row: int
    """Its number in the field. That of a pixel counts along the rows of its scene."""
    label: str | None = None
    probability: float | None = None
    """Its inclusion probability, if it belongs to an audit's random sample."""
    round: int = 0
    frame: str | None = None
    """The sampling frame: the rows that this audit could have drawn, in the job's own notation."""
    moved: int = 0
    """How many rows further down it lies now than when it was drawn."""
    author: str | None = None
    """Who gave it, if a sheet says so."""
    votes: Mapping[str, str] = field(default_factory=dict)
    """In a team's job, what each person has answered, and what the owner has settled on."""
    doubt: float = 0.0
    """The probability that it is wrong, if it is disputed or a flagged person gave it alone."""


@dataclass(frozen=True)
class Place:
    """Where an item is, and what it is known by once its file has been edited."""

    row: int
    id: str | None = None
    key: str | None = None
    """A digest of its features."""
    cells: Mapping[str, Any] = field(default_factory=dict)
    """Those features, so that a later batch can learn from the answer without the file."""


Describe = Callable[[Sequence[int]], list[Place]]
"""Gives the places of these rows."""


@dataclass(frozen=True)
class AnswerFile:
    """The lines of a sheet or a layer that have an answer, with the labels as they were typed."""

    path: Path
    entries: Sequence[Entry]
    where: Callable[[int], str]
    """The file and the line of the entry at this position, for a message."""

    @cached_property
    def digest(self) -> str:
        """The same for any copy, however it is sorted or saved."""
        said = sorted((entry.row - entry.moved, entry.round, entry.label) for entry in self.entries)
        return hashlib.sha256(ascii(said).encode()).hexdigest()[:16]


def signed(entries: Sequence[Entry], names: Sequence[str | None]) -> list[Entry]:
    """With the names on their lines. A name that is the only one on its sheet need be typed only once."""
    names = [" ".join((name or "").split()).lstrip(":") or None for name in names]
    given = {name.casefold(): name for name in filter(None, names)}
    only = next(iter(given.values())) if len(given) == 1 else None
    return [replace(entry, author=name or only) for entry, name in zip(entries, names, strict=True)]


def votes_text(entry: Entry) -> str:
    return "; ".join(f"{name.lstrip(':')}: {label}" for name, label in sorted(entry.votes.items()))


def rows_of(entries: Iterable[Entry]) -> Array:
    return np.array([entry.row for entry in entries], np.int64)
