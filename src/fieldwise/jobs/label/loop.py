"""The person's side of the labelling loop: the item to show, and what an answer, a skip or an undo does.

Any thread may call it. No view says which items are the audit's, or what the model would decide for an open one.
"""

import threading
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

import numpy as np

from fieldwise.answers import Entry
from fieldwise.errors import InputError
from fieldwise.jobs.label.answers import PageAnswers
from fieldwise.jobs.label.classes import Classes
from fieldwise.jobs.label.job import Items, Listed
from fieldwise.jobs.label.learner import Learner
from fieldwise.jobs.summary import Summary

LISTS = ("answers", "suspects", "rejected")
_PAGE, _LARGE, _SMALL = 25, 900, 120
_PREVIEW_CELLS, _PREVIEW_CHARACTERS = 6, 200
_MOST_POINTS = 150


class Loop:
    def __init__(self, items: Items, given: PageAnswers, target: float | None) -> None:
        self._items, self._job, self._given, self._lock = items, items.job, given, threading.Lock()
        if target is not None:
            self._given.aim_at(target)
        self._classes, self._random_rows = Classes(items.job.options.unlabelled), items.random_rows()
        self._item = lru_cache(4)(items.item)
        self._learner = Learner(items, given)
        self._queue: list[Entry] = []
        """The item on the page, and those to come."""
        self._listed: set[int] = set()
        self._is_finishing = False
        self.summary: Summary | None = None
        """What `finish` wrote."""
        self._move_on()
        self.prepare()

    @property
    def folder(self) -> str:
        return str(self._job.folder.path)

    @property
    def n_answers(self) -> int:
        return len(self._given.answers)

    def state(self) -> dict[str, Any]:
        """All that the page shows, but for the item and the lists."""
        with self._lock:
            given, is_busy, learned = self._given, self._learner.is_busy, self._learner.learned
            history, last = learned.history, given.last
            return {
                "title": self._items.title,
                "size": self._items.size,
                "answers": len(given.answers),
                "skipped": len(given.entries) - len(given.answers),
                "classes": [{"name": name, "key": key} for name, key in self._classes.keys.items()],
                "row": self._queue[0].row if self._queue else None,
                "last": last and {"row": last.row, "label": last.label},
                "target": given.target,
                "progress": learned.progress.shown() if learned.progress and self._is_current else None,
                "history": history[:: -1 - len(history) // _MOST_POINTS][::-1],
                "learning": is_busy,
                "trouble": learned.trouble,
            }

    def item(self, row: int) -> dict[str, Any]:
        with self._lock:
            entry, item = self._entry(row), self._item(row, _LARGE)
            shown = {name: value for name, value in asdict(item).items() if name != "features"}
            shown |= {name: list(shown[name].items()) for name in ("texts", "cells")}
            return shown | {"row": row, "label": entry.label, "compared": self._learner.learned.lesson.compared(item)}

    def listing(self, name: str, start: int = 0) -> dict[str, Any]:
        """A page of one of the `LISTS`."""
        if name == "answers":
            entries = reversed(self._given.entries.values())
            found = [Listed(entry.row, entry.label, "Skipped" * (entry.label is None)) for entry in entries]
        else:
            found = self._learner.then(lambda: getattr(self._learner.learned.lesson, name)())
            found = [each for each in found if name == "suspects" or each.row not in self._given.entries]
            found.sort(key=lambda each: each.row < 0)  # those that can be corrected here come first
        with self._lock:
            page = found[start : start + _PAGE]
            self._listed |= {each.row for each in page if each.row >= 0}
            return {"total": len(found), "start": start, "size": _PAGE, "items": list(map(self._preview, page))}

    def answer(self, row: int, label: str | None, was: str | None = None) -> None:
        """Give a row its label, or with None skip it. `was` is the label that the person saw it have."""
        with self._lock:
            entry = self._entry(row)
            label = None if label is None else self._classes.spelled(self._items.named(label))
            if entry.label not in (was, label):
                raise InputError(f"That item was answered “{entry.label}” in another tab. Change it under Answers.")
            if row not in self._given.entries or (label is not None and label != entry.label):
                self._change(lambda: self._given.put(replace(entry, label=label)))

    def undo(self, row: int) -> None:
        """Take back the last change, which the person saw to be for this row."""
        with self._lock:
            if self._given.last is None or self._given.last.row != row:
                raise InputError("The last answer came from another tab, so nothing was undone.")
            self._change(self._take_back)

    def aim_at(self, target: float | None) -> None:
        if target is not None and not 0 < target < 1:
            raise InputError("The target must lie between 0 and 100%.")
        with self._lock:
            self._change(lambda: self._given.aim_at(target))

    def finish(self) -> Summary:
        """Write the job's outputs. If that fails, the labelling may go on."""
        with self._lock:
            self._refuse_if_finishing()
            self._is_finishing = True
        try:
            self.summary = summary = self._learner.then(lambda: self._items.finish(self._given.target))
        finally:
            self._is_finishing = self.summary is not None
        return summary

    def prepare(self) -> None:
        """While the person looks at an item, get the next one ready."""
        with self._lock:
            self._fill(2)
            for entry in self._queue[1:2]:
                self._item(entry.row, _LARGE)

    def wait(self) -> None:
        """Until the model has learned from every answer so far."""
        self._learner.then(lambda: None)

    def close(self) -> None:
        self._learner.close()

    @property
    def _is_current(self) -> bool:
        progress = self._learner.learned.progress
        return progress is not None and (progress.target == self._given.target or not progress.may_stop)

    def _change(self, change: Callable[[], None]) -> None:
        self._refuse_if_finishing()
        change()
        self._move_on()
        self._learner.catch_up()

    def _take_back(self) -> None:
        if reopened := self._given.undo():
            self._queue.insert(0, reopened)

    def _refuse_if_finishing(self) -> None:
        if self._is_finishing:
            raise InputError("The job is being finished, so it takes no more changes.")

    def _move_on(self) -> None:
        self._classes.follow([*self._job.classes, *(str(entry.label) for entry in self._given.answers)])
        self._queue = [entry for entry in self._queue if entry.row not in self._given.entries]
        self._fill(1)

    def _fill(self, length: int) -> None:
        while len(self._queue) < length and (entry := self._choose()):
            self._queue.append(entry)

    def _choose(self) -> Entry | None:
        """A question or a random row, in an order that shows no pattern. With no question ready, it is the latter."""
        learned = self._learner.learned
        taken = {*self._given.entries, *(entry.row for entry in self._queue)}
        asked = next((row for row in learned.questions if row not in taken), None)
        share = learned.progress.audit_share if learned.progress and learned.lesson.wants_audit else 0.0
        if asked is not None and np.random.default_rng(len(taken)).random() >= share:
            return Entry(asked)
        if (drawn := next((row for row in self._random_rows if row not in taken), None)) is None:
            return None
        audited = Entry(drawn, None, 1 / (self._items.size - len(taken)), frame=self._job.frame)
        return audited if learned.lesson.wants_audit else Entry(drawn)

    def _entry(self, row: int) -> Entry:
        """Only an item that the page was given can be seen or answered."""
        entry = self._given.entries.get(row) or next((each for each in self._queue if each.row == row), None)
        if entry is None and row not in self._listed:
            raise InputError("That item is not one of this page's. Reload the page.")
        return entry or Entry(row)

    def _preview(self, listed: Listed) -> dict[str, Any]:
        item = self._items.item(listed.row, _SMALL)
        cells = [f"{name} {cell}" for name, cell in item.cells.items() if cell and not item.pictures][:_PREVIEW_CELLS]
        text = " \N{MIDDLE DOT} ".join(item.texts.values() or cells)[:_PREVIEW_CHARACTERS]
        picture = asdict(item.pictures[0]) if item.pictures else None
        return asdict(listed) | {"name": item.name, "text": text, "picture": picture}
