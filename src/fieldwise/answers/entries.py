"""Answers and items as a job sees them: by their rows in today's field."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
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


def rows_of(entries: Iterable[Entry]) -> Array:
    return np.array([entry.row for entry in entries], np.int64)
