"""The people's side of the labelling loop: the item to show to each, and what an answer, a skip or an undo does.

Any thread may call it. No view says which items are the audit's, or what the model or anyone else makes of an open one.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

from fieldwise.answers import Entry
from fieldwise.answers.consensus import SETTLED
from fieldwise.answers.history import OWNER
from fieldwise.answers.relabelling import corrections
from fieldwise.errors import InputError
from fieldwise.jobs.folder import REPORT
from fieldwise.jobs.label import lists
from fieldwise.jobs.label.answers import PageAnswers, Undoable
from fieldwise.jobs.label.job import Items, Listed
from fieldwise.jobs.label.learner import Learner
from fieldwise.jobs.label.queues import Queues
from fieldwise.jobs.label.team import Team
from fieldwise.jobs.summary import Summary

_LARGE, _ENLARGED = 900, 2400
_MOST_POINTS, _RECENT, _READY = 150, 4, 64


class Loop:
    """A `person` is the owner or one of the team, and a `tab` is any text that tells their pages apart."""

    def __init__(self, items: Items, given: PageAnswers, team: Team, target: float | None) -> None:
        self._items, self._job, self._given, self._lock, self.team = items, items.job, given, given.lock, team
        self._item = lru_cache(_READY)(items.item)
        self._queues, self._listed = Queues(items, given), defaultdict[str, set[int]](set)
        self._opened: dict[str, int] = {}
        """For each tab, the number of the ledger's last event when it was opened."""
        self._made_in: dict[int, str] = {}
        self._refusal = ""
        """Why no change is taken now."""
        self.summary: Summary | None = None
        """What `finish` wrote."""
        self._learner = Learner(items, given, team, target)

    @property
    def folder(self) -> str:
        return str(self._job.folder.path)

    @property
    def report(self) -> str:
        return (self._job.folder.path / REPORT).read_text(encoding="utf-8")

    @property
    def n_answers(self) -> int:
        with self._lock:
            return sum(any(votes.values()) for votes in self._given.votes.values())

    def state(self, person: str = OWNER, tab: str = "") -> dict[str, Any]:
        """All that the page shows, but for the items and the lists."""
        ready = self._ready(person, 1)
        with self._lock:
            given, learned, n_answers = self._given, self._learner.learned, self.n_answers
            history, last, classes = learned.history, self._last(person, tab), given.classes
            recent: dict[int, str | None] = {}
            for change in given.changes(person):
                recent.setdefault(change.row, change.label)
            return {
                "title": self._items.title,
                "size": self._items.size,
                "person": person,
                "is_owner": person == OWNER,
                "has_team": self._has_team,
                "answers": n_answers,
                "skipped": len(given.votes) - n_answers,
                "disputes": learned.n_disputes,
                "classes": [
                    {"name": name, "key": key, "description": classes.descriptions.get(name, "")}
                    for name, key in classes.keys.items()
                ],
                "row": ready[0].row if ready else None,
                "last": last and {"row": last.row, "label": last.label},
                "recent": [{"row": row, "label": label} for row, label in recent.items()][:_RECENT],
                "target": given.target,
                "progress": learned.progress and learned.progress.shown(is_outdated=learned.version < given.revised),
                "learned": learned.n_answers,
                "behind": learned.version < given.version,
                "history": history[:: -1 - len(history) // _MOST_POINTS][::-1],
                "trouble": learned.trouble,
                "finished": self.summary is not None,
            }

    def item(self, row: int, person: str = OWNER, *, enlarged: bool = False) -> dict[str, Any]:
        """The owner gets the others' `votes` too, unless the item is in the owner's own queue."""
        with self._lock:
            is_open, votes = bool(self._entry(row, person)), self._given.votes.get(row, {})
            about: dict[str, Any] = {"label": self._items.labelled(row)[1] if row < 0 else votes.get(person)}
            if person == OWNER and not is_open and any(label for name, label in votes.items() if name != OWNER):
                standing = self._given.now.entries[row]
                about |= {"label": standing.label, "votes": [(n.lstrip(":"), v) for n, v in standing.votes.items()]}
        item = self._items.item(row, _ENLARGED) if enlarged else self._item(row, _LARGE)
        shown = {"name": item.name, "texts": [*item.texts.items()], "pictures": [*map(asdict, item.pictures)]}
        compared = self._learner.learned.lesson.compared(item)
        return shown | {"cells": [*item.cells.items()], "row": row, **about, "compared": compared}

    def listing(self, name: str, start: int = 0, person: str = OWNER) -> dict[str, Any]:
        """A page of one of the lists."""
        more = {}
        if name == "answers":
            found = lists.answers(self._given, person)
        elif name == "disputes":
            found = lists.disputes(now := self._given.now)
            more = {"team": now.consensus.summary(), "members": list(self.team.tokens)}
        else:
            found = self._learner.then(lambda: getattr(self._learner.learned.lesson, name)())
            with self._lock:
                if name == "rejected":
                    found = [each for each in found if each.row not in self._given.votes]
                else:
                    found = self._with_corrected(found)
        page = lists.page_of(found, start, self._items)
        with self._lock:
            self._listed[person] |= {each["row"] for each in page["items"]}
        return page | more

    def answer(
        self,
        row: int,
        label: str | None,
        was: str | None = None,
        person: str = OWNER,
        tab: str = "",
        *,
        may_create: bool = True,
        settles: bool = False,
    ) -> bool:
        """Give a row its label, or with None skip it. Returns whether that was news.

        `was` is the label that the person saw it have. One of the owner's that `settles` the item overrules all.
        """
        with self._changing():
            entry, votes = self._entry(row, person) or Entry(row), self._given.votes.get(row, {})
            label = None if label is None else self._class(label, may_create and person == OWNER)
            if row < 0:
                return self._correct(row, label)
            settles = settles and person == OWNER and label is not None
            voice = SETTLED if settles else person
            if not settles and votes.get(person) not in (was, label):
                raise InputError(
                    f"That item was answered “{votes[person]}” in another tab, so this answer was not saved."
                )
            if is_news := voice not in votes or label not in (None, votes[voice]):
                self._given.put(replace(entry, label=label, author=person), settles=settles)
                self._made_in[self._given.n_events] = tab
            self._queues.drop(person, row)
            return is_news

    def undo(self, row: int, person: str = OWNER, tab: str = "") -> None:
        """Take back the tab's last change, which the person saw to be for this row."""
        with self._changing():
            if (last := self._last(person, tab)) is None or last.row != row:
                raise InputError("That answer has been changed in another tab, so nothing was undone.")
            was_settled = SETTLED in self._given.votes[row]
            entry, votes = self._given.undo(row, person), self._given.votes.get(row, {})
            if person not in votes and not (was_settled and person == OWNER):
                self._queues.of(person).insert(0, entry)

    def aim_at(self, target: float | None) -> None:
        if target is not None and not 0 < target < 1:
            raise InputError("The target must lie between 0 and 100%.")
        with self._changing():
            self._given.aim_at(target)

    def edit_class(self, old: str | None, name: str, description: str, *, merges: bool = False) -> None:
        """Rename and describe a class, or with no `old` name list a new one."""
        with self._changing():
            classes = self._given.classes
            old = old and self._class(old, may_create=False)
            if (name := classes.spelled(name, but=old)) != old and name in classes.keys and not (old and merges):
                raise InputError(f"There is a class “{name}” already.")
            if old and old != name:
                classes.refuse_if_options_name(old)
                self._given.rename(old, name)
            if not merges and (not old or description != self._given.classes.descriptions.get(name, "")):
                self._given.describe(name, description)

    def revoke(self, name: str) -> None:
        with self._changing():
            self.team.revoke([name])

    def finish(self) -> Summary:
        """Write the job's outputs. If that fails, the labelling may go on."""
        with self._lock:
            self._refuse_if_closed()
            self._refusal = "The job is being finished, so it takes no more changes."
        try:
            self.summary = self._learner.then(lambda: self._items.finish(self._given.target))
        except BaseException:
            self._refusal = ""
            raise
        return self.summary

    def prepare(self, person: str = OWNER) -> None:
        """While the person looks at an item, get the next one ready."""
        self._ready(person, 2)

    def wait(self) -> None:
        """Until the model has learned from every answer so far."""
        self._learner.then(lambda: None)

    def close(self) -> None:
        with self._lock:
            self._refusal = "The command is ending, so that was not saved."
        self._learner.close()
        self._given.export()

    @property
    def _has_team(self) -> bool:
        return bool(self.team.tokens) or self._job.ledger.history.has_team

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """For one person, the export follows at once. A team's is left to the learner, so that no one waits for it."""
        with self._lock:
            self._refuse_if_closed()
            yield
            if not self.team.tokens:
                self._given.export()
            self._learner.catch_up()

    def _refuse_if_closed(self) -> None:
        if self._refusal:
            raise InputError(self._refusal)

    def _ready(self, person: str, n: int) -> list[Entry]:
        """The first of the person's queue, drawn ahead of time. What no one could see is passed over."""
        while True:
            with self._lock:
                entries = self._queues.fill(person, n, self._learner.learned)
            unseen = next((entry for entry in entries if self._item(entry.row, _LARGE).is_unreadable), None)
            if unseen is None or self._refusal:
                return entries
            with self._changing():
                if unseen.row not in self._given.votes:
                    self._given.pass_over(unseen)
                self._queues.drop(person, unseen.row)
                self._queues.unreadable.add(unseen.row)

    def _entry(self, row: int, person: str) -> Entry | None:
        """That of an item in the person's queue. Besides those, they can reach only what they have been shown."""
        entry, votes = self._queues.entry(person, row), self._given.votes.get(row, {})
        if not (entry or person in votes or (votes and person == OWNER) or row in self._listed[person]):
            raise InputError("That item is not one of this page's. Reload the page.")
        return entry

    def _last(self, person: str, tab: str) -> Undoable | None:
        """A tab undoes its own changes, and then those from before it was opened."""
        opened, overtaken = self._opened.setdefault(tab, self._given.n_events), set[int]()
        for change in self._given.changes(person):
            if change.row not in overtaken and (change.number <= opened or self._made_in.get(change.number) == tab):
                return change
            overtaken.add(change.row)
        return None

    def _class(self, typed: str, may_create: bool) -> str:
        name = self._given.classes.spelled(self._items.named(typed))
        if not (may_create or name in self._given.classes.keys):
            raise InputError(f"“{name}” is not one of the classes now, so nothing was saved.")
        return name

    def _correct(self, row: int, label: str | None) -> bool:
        key, was = self._items.labelled(row)
        if is_news := label not in (None, was):
            self._given.correct(key, was, str(label))
        return is_news

    def _with_corrected(self, suspects: list[Listed]) -> list[Listed]:
        """Labelled rows that were corrected here stay at the end of the list, so that they can be changed back."""
        if not (fixed := corrections(self._job.ledger)):
            return suspects
        rows = {row: self._items.labelled(row) for row in range(-1, -1 - self._items.n_labelled, -1)}
        own = [Listed(row, it[1], f"Corrected from “{fixed[it]}”") for row, it in rows.items() if it in fixed]
        return [each for each in suspects if rows.get(each.row) not in fixed] + own
