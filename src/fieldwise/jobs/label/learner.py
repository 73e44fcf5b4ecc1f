"""The model's side of the labelling loop. All of its work is done on one thread, so that no answer waits for it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import TypeVar

from threadpoolctl import threadpool_limits

from fieldwise.core.kernels.compiled import thread_count
from fieldwise.forecasting.forecast import Forecast
from fieldwise.jobs.label.answers import PageAnswers
from fieldwise.jobs.label.job import Items, Lesson
from fieldwise.jobs.label.progress import Progress

_AHEAD = 30  # questions, to last until the next ones are ready
Result = TypeVar("Result")


@dataclass(frozen=True)
class Learned:
    lesson: Lesson
    questions: tuple[int, ...] = ()
    progress: Progress | None = None
    history: tuple[tuple[float, ...], ...] = ()
    """For each number of answers that was learned from: that number, the forecast and its interval."""
    trouble: str = ""


class Learner:
    def __init__(self, items: Items, given: PageAnswers) -> None:
        self._items, self._given, self._context = items, given, copy_context()
        self._thread, self._is_due = ThreadPoolExecutor(1, "fieldwise-learner"), threading.Event()
        self.learned = Learned(Lesson())
        with items.job.folder.listener.progress("Choosing the first items"):
            self._learn()
        self._latest: Future[None] = self._thread.submit(lambda: None)

    @property
    def is_busy(self) -> bool:
        return not self._latest.done()

    def catch_up(self) -> None:
        """Learn from the answers as soon as there is time. Changes that come meanwhile are learned from together."""
        if not self._is_due.is_set():
            self._is_due.set()
            self._latest = self._thread.submit(self._context.run, self._learn_or_tell)

    def then(self, work: Callable[[], Result]) -> Result:
        """Do this once every answer so far has been learned from, and wait for it."""
        return self._thread.submit(self._context.run, work).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _learn_or_tell(self) -> None:
        """The answers are safe whatever happens here, but an old forecast must not pass for theirs."""
        self._is_due.clear()
        try:
            with threadpool_limits(max(thread_count() - 1, 1)):  # which leaves a core for the page
                self._learn()
        except Exception as error:
            trouble = f"Your answers are kept, but the model could not learn from them: {error}"
            self._items.job.folder.listener.note(trouble)
            self.learned = replace(self.learned, progress=None, trouble=trouble)

    def _learn(self) -> None:
        entries = self._given.entries
        answers = [entry for _, entry in sorted(entries.items()) if entry.label is not None]
        lesson = self._items.learn(answers)
        questions = tuple(lesson.questions(_AHEAD, entries.keys()))
        self.learned = replace(self.learned, lesson=lesson, questions=questions)
        forecast = lesson.forecast()
        targets = self._given.target, self._items.miss_rates, lesson.caps
        progress = None if forecast is None else Progress.of(forecast, *targets, entries.values())
        self.learned = Learned(lesson, questions, progress, self._history(len(answers), forecast))

    def _history(self, n_answers: int, forecast: Forecast | None) -> tuple[tuple[float, ...], ...]:
        earlier = tuple(point for point in self.learned.history if point[0] < n_answers)
        return (*earlier, (n_answers, forecast.accuracy, *forecast.interval)) if forecast else earlier
