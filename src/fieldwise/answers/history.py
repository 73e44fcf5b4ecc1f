"""What the ledger's events come to: each item's answer, each class's name, and what an undo would take back."""

import getpass
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from typing import Literal

PAGE, LABELS, OPTION = ":page", ":labels", ":option"
"""The origins that are no file of answers."""

Kind = Literal["answer", "correction", "skip", "withdrawal", "undo", "class"]


def timestamp(seconds: float | None = None) -> str:
    """Of now, or of an earlier moment. These sort in the order of time."""
    now = datetime.now(UTC)
    return min(now, now if seconds is None else datetime.fromtimestamp(seconds, UTC)).isoformat(timespec="microseconds")


@cache
def _login() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return ""


@dataclass(frozen=True)
class Event:
    """A row of the table `events`."""

    kind: Kind
    origin: str
    time: str = field(default_factory=timestamp)
    author: str = field(default_factory=_login)
    item: int | None = None
    class_id: int | None = None
    name: str | None = None
    probability: float | None = None
    round: int | None = None
    frame: str | None = None
    drawn_row: int | None = None
    digest: str | None = None


class History:
    def __init__(self) -> None:
        self.standing: dict[int, Event] = {}
        """For each item that is answered or skipped, the event that made it so, with the draw that counts."""
        self.said: defaultdict[int, list[Event]] = defaultdict(list)
        """Every answer that an item was ever given."""
        self.n_events = 0
        self.names: dict[int, str] = {}
        self.former_names: dict[str, int] = {}
        self.undoable: list[tuple[int, Event | None]] = []
        """The page's changes that nothing has overtaken: each one's item, and what stood before."""

    def label(self, event: Event | None) -> str | None:
        return None if event is None or event.class_id is None else self.names[event.class_id]

    def apply(self, event: Event) -> None:
        self.n_events += 1
        if event.item is None:
            assert event.class_id is not None and event.name is not None
            self.names[event.class_id], self.former_names[event.name] = event.name, event.class_id
        elif event.kind == "undo":
            last = max(number for number, (item, _) in enumerate(self.undoable) if item == event.item)
            self._stand(*self.undoable.pop(last))
        else:
            self._change(event.item, event)

    def _change(self, item: int, event: Event) -> None:
        before = self.standing.get(item)
        if event.class_id is not None:
            self.said[item].append(event)
        if event.origin == PAGE:
            self.undoable.append((item, before))
        elif before:
            self.undoable = [change for change in self.undoable if change[0] != item]
        if event.kind == "withdrawal" or not before:
            return self._stand(item, None if event.kind == "withdrawal" else event)
        # An item keeps the round in which it first came up, unless an audit has drawn it since.
        drawn = event if event.probability and not before.probability else before
        draw = {name: getattr(drawn, name) for name in ("probability", "round", "frame", "drawn_row")}
        return self._stand(item, replace(before if self.label(before) == self.label(event) else event, **draw))

    def _stand(self, item: int, event: Event | None) -> None:
        if event:
            self.standing[item] = event
        else:
            self.standing.pop(item, None)
