"""What the ledger's events come to: each person's answers, those that stand, and what an undo would take back."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from fieldwise.answers.consensus import SETTLED, Consensus

PAGE, LABELS, OPTION, UNREADABLE = ":page", ":labels", ":option", ":unreadable"
"""The origins that are no file of answers."""
OWNER = "owner"
"""The author who runs the commands, on whichever machine."""

Kind = Literal["answer", "correction", "skip", "settlement", "withdrawal", "undo", "class"]


def timestamp(seconds: float | None = None) -> str:
    """Of now, or of an earlier moment. These sort in the order of time."""
    now = datetime.now(UTC)
    return min(now, now if seconds is None else datetime.fromtimestamp(seconds, UTC)).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Event:
    """A row of the table `events`."""

    kind: Kind
    origin: str
    time: str = field(default_factory=timestamp)
    author: str = OWNER
    item: int | None = None
    class_id: int | None = None
    name: str | None = None
    probability: float | None = None
    round: int | None = None
    frame: str | None = None
    drawn_row: int | None = None
    digest: str | None = None

    @property
    def voice(self) -> str:
        return SETTLED if self.kind == "settlement" else self.author


@dataclass(frozen=True)
class Change:
    """One on the page that nothing has overtaken, and what it replaced."""

    number: int
    item: int
    event: Event
    before: Event | None


class History:
    def __init__(self) -> None:
        self.votes: dict[int, dict[str, Event]] = {}
        """For each item, each person's answer or skip, and under `SETTLED` any decision of the owner's."""
        self.draws: dict[int, Event] = {}
        """For each of those items, the event whose round and inclusion probability count."""
        self.said: defaultdict[int, list[Event]] = defaultdict(list)
        """Every answer that an item was ever given."""
        self.n_events = 0
        self.names: dict[int, str] = {}
        self.former_names: dict[str, int] = {}
        self.undoable: list[Change] = []
        self.has_team = False
        """Whether anyone but the owner has ever answered."""
        self._consensus: Consensus | None = None

    def label(self, event: Event | None) -> str | None:
        return None if event is None or event.class_id is None else self.names[event.class_id]

    def ballot(self, item: int) -> dict[str, str]:
        votes = self.votes.get(item, {}).items()
        return {voice: self.names[event.class_id] for voice, event in votes if event.class_id is not None}

    @property
    def consensus(self) -> Consensus:
        if self._consensus is None:
            self._consensus = Consensus.of({item: self.ballot(item) for item in self.votes} if self.has_team else {})
        return self._consensus

    @property
    def standing(self) -> dict[int, Event]:
        """For each item that is answered or skipped, an event that says what stands."""
        return {item: self._standing(item, votes) for item, votes in self.votes.items()}

    def apply(self, event: Event) -> None:
        self.n_events, self._consensus = self.n_events + 1, None
        if (item := event.item) is None:
            assert event.class_id is not None and event.name is not None
            self.names[event.class_id], self.former_names[event.name] = event.name, event.class_id
        elif event.kind == "undo":
            own = (each for each in self.undoable[::-1] if (each.item, each.event.author) == (item, event.author))
            self.undoable.remove(last := next(own))
            self._set(item, last.event.voice, last.before)
        elif event.kind == "withdrawal":
            self._overtake(item, *self.votes.pop(item, {}))
            self.draws.pop(item, None)
        else:
            self._vote(item, event)

    def _vote(self, item: int, event: Event) -> None:
        votes, drawn = self.votes.get(item, {}), self.draws.get(item)
        before, unsigned = votes.get(event.voice), votes.get(OWNER)
        self.has_team |= event.author != OWNER
        if event.class_id is not None:
            self.said[item].append(event)
        if event.origin == PAGE:
            self.undoable.append(Change(self.n_events, item, event, before))
        elif before:
            self._overtake(item, event.voice)
        # An item keeps the round in which it first came up, unless an audit has drawn it since.
        self.draws[item] = event if not drawn or (event.probability and not drawn.probability) else drawn
        self._set(item, event.voice, before if before and self.label(before) == self.label(event) else event)
        if event.author != OWNER and event.digest and unsigned and unsigned.digest == event.digest:
            self._overtake(item, OWNER)  # the same sheet, whose author is now known
            self._set(item, OWNER, None)

    def _overtake(self, item: int, *voices: str) -> None:
        self.undoable = [each for each in self.undoable if each.item != item or each.event.voice not in voices]

    def _set(self, item: int, voice: str, event: Event | None) -> None:
        votes = self.votes.setdefault(item, {})
        if event:
            votes[voice] = event
        else:
            votes.pop(voice, None)
        if not votes:
            del self.votes[item], self.draws[item]

    def _standing(self, item: int, votes: dict[str, Event]) -> Event:
        if len(votes) == 1 or SETTLED in votes:
            return votes.get(SETTLED) or next(iter(votes.values()))
        label = self.consensus.labels.get(item) or next(iter(self.ballot(item).values()), None)
        return next(event for event in votes.values() if self.label(event) == label)
