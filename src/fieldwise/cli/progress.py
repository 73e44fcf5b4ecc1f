"""Show on standard error that long work is going on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeAlias

Advance: TypeAlias = Callable[[int], None]

LOG_SECONDS = 5.0


def progress(doing: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Give a function to call with each number of rows done. A terminal shows a bar, and a log a line now and then."""
    return _bar(doing, total) if sys.stderr.isatty() else _lines(doing, total)


@contextmanager
def _bar(doing: str, total: int | None) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

    clock = TimeRemainingColumn() if total else TimeElapsedColumn()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), clock
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task, done = bar.add_task(doing, total=total), 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            bar.update(task, completed=done, description=_so_far(doing, done, total))

        yield advance


@contextmanager
def _lines(doing: str, total: int | None) -> Iterator[Advance]:
    done, shown = 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, shown
        done += count
        if time.monotonic() - shown >= LOG_SECONDS:
            print(_so_far(doing, done, total), file=sys.stderr, flush=True)
            shown = time.monotonic()

    yield advance


def _so_far(doing: str, done: int, total: int | None) -> str:
    return f"{doing}: {done:,}" + (f" of {total:,}" if total else "")
