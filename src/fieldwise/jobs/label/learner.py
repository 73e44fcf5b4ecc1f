"""The model's side of the labelling loop. All of its work is done on one thread, so that no answer waits for it."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import TypeVar

from threadpoolctl import threadpool_limits

from fieldwise.core.kernels.compiled import thread_count
from fieldwise.jobs.label.answers import PageAnswers
from fieldwise.jobs.label.doubts import Doubt, doubts
from fieldwise.jobs.label.job import Items, Lesson
from fieldwise.jobs.label.progress import Progress
from fieldwise.jobs.label.team import Team

_AHEAD, _AHEAD_EACH = 30, 10  # questions, to last until the next ones are ready, and more for each of a team
Result = TypeVar("Result")


@dataclass(frozen=True)
class Learned:
    lesson: Lesson
    questions: tuple[int, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    flagged: frozenset[str] = frozenset()
    n_disputes: int = 0
    progress: Progress | None = None
    n_answers: int = 0
    version: int = 0
    """That of the answers which the `progress` is for."""
    history: tuple[tuple[float, ...], ...] = ()
    """For each number of answers that was learned from: that number, the headline figure and its interval."""
    trouble: str = ""


class Learner:
    def __init__(self, items: Items, given: PageAnswers, team: Team, target: float | None) -> None:
        """The folder remembers new options only once the model has taken them."""
        self._items, self._given, self._team, self._context = items, given, team, copy_context()
        self._thread, self._is_due = ThreadPoolExecutor(1, "fieldwise-learner"), threading.Event()
        self.learned, given.target = Learned(Lesson()), target or given.target
        with items.job.folder.listener.progress("Choosing the first items"):
            self._learn()
        items.job.folder.remember(target=str(given.target or ""))
        given.export()

    def catch_up(self) -> None:
        """Learn from the answers as soon as there is time. Changes that come meanwhile are learned from together."""
        if not self._is_due.is_set():
            self._is_due.set()
            self._thread.submit(self._context.run, self._learn_or_tell)

    def then(self, work: Callable[[], Result]) -> Result:
        """Do this once every answer so far has been learned from, and wait for it."""
        return self._thread.submit(self._context.run, work).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _learn_or_tell(self) -> None:
        """The answers are safe whatever happens here, but an old forecast must not pass for theirs."""
        self._is_due.clear()
        version = self._given.version
        try:
            self._given.export()
            with threadpool_limits(max(thread_count() - 1, 1)):  # which leaves a core for the page
                self._learn()
        except Exception as error:
            trouble = f"Your answers are kept, but the model could not learn from them: {error}"
            self._items.job.folder.listener.note(trouble)
            self.learned = replace(self.learned, progress=None, version=version, trouble=trouble)

    def _learn(self) -> None:
        given, team = self._given.now, self._team.tokens
        lesson = self._items.learn(answers := given.answers)
        self.learned = replace(
            self.learned,
            lesson=lesson,
            questions=tuple(lesson.questions(_AHEAD + _AHEAD_EACH * len(team), given.entries.keys())),
            doubts=tuple(doubts(given, lesson)) if team else (),
            flagged=frozenset(name for name, record in given.consensus.records.items() if record.is_flagged),
            n_disputes=given.consensus.n_disputes,
        )
        progress = None
        if (forecast := lesson.forecast()) is not None:
            targets = self._given.target, self._items.miss_rates, lesson.caps
            progress = Progress.of(forecast, *targets, given.entries.values(), self._items.metric)
        history = [point for point in self.learned.history if point[0] < len(answers)]
        history += [(len(answers), progress.figure.value, *progress.figure.interval)] if progress else []
        self.learned = replace(
            self.learned,
            progress=progress,
            n_answers=len(answers),
            version=given.version,
            history=tuple(history),
            trouble="",
        )
