"""Show a job's results on standard output, and its notes and progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import typer

from fieldwise.jobs import Listener

if TYPE_CHECKING:
    from fieldwise.jobs.summary import Summary

LOG_SECONDS = 5.0
_MOST_REMINDERS = 100
_bars: list[Any] = []  # work within other work gets a line of the same display


class Terminal(Listener):
    @contextmanager
    def progress(self, doing: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """A terminal shows a bar, and a log a line now and then."""
        done = 0
        with _bar(doing, total) if sys.stderr.isatty() else nullcontext(self._log()) as show:

            def advance(count: int) -> None:
                nonlocal done
                done += count
                show(done, f"{doing}: {done:,}" + (f" of {total:,}" if total else ""))

            yield advance

    def _log(self) -> Callable[[int, str], None]:
        shown = time.monotonic()

        def show(done: int, so_far: str) -> None:
            nonlocal shown
            if time.monotonic() - shown >= LOG_SECONDS:
                self.note(so_far)
                shown = time.monotonic()

        return show

    def note(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def output(self, text: str) -> None:
        print(text, end="", flush=True)


class Reminders(Terminal):
    """Hears from the reading of rows, which may meet the same broken image many times. Each is named once."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def progress(self, doing: str, total: int | None = None) -> Any:
        return Terminal().progress(doing, total)

    def note(self, line: str) -> None:
        if line not in self._told and len(self._told) < _MOST_REMINDERS:
            self._told.add(line)
            super().note(line)


@contextmanager
def _bar(doing: str, total: int | None) -> Iterator[Callable[[int, str], None]]:
    is_inner = bool(_bars)
    _bars.append(bar := _bars[0] if is_inner else _new_bar(total))
    task = bar.add_task(doing, total=total)
    try:
        with nullcontext() if is_inner else bar:
            yield lambda done, so_far: bar.update(task, completed=done, description=so_far)
    finally:
        _bars.pop().remove_task(task)


def _new_bar(total: int | None) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

    clock = TimeRemainingColumn() if total else TimeElapsedColumn()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), clock
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


def finish(summary: "Summary", to_error: bool = False) -> None:
    """Print a job's summary. An alarm then ends the command with exit code 3."""
    print(summary, file=sys.stderr if to_error else sys.stdout, flush=True)
    for alarm in summary.alarms:
        print("fieldwise:", alarm, file=sys.stderr)
    if summary.alarms:
        raise typer.Exit(3)
