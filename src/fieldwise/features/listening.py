"""Tell of long work and of items that cannot be read: to the job that asked for it, or else on the terminal."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class _Library:
    """What a caller from Python gets."""

    @contextmanager
    def progress(self, doing: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter)) as bar:
            task = bar.add_task(doing, total=total)
            yield lambda count: bar.advance(task, count)

    def note(self, line: str) -> None:
        warnings.warn(line, stacklevel=2)


_LIBRARY = _Library()
LISTENER: ContextVar[Any] = ContextVar("listener", default=_LIBRARY)


@contextmanager
def listening(listener: Any) -> Iterator[None]:
    """Within the block, this takes the progress and the notes. It has the methods of `_Library`."""
    before = LISTENER.set(listener)
    try:
        yield
    finally:
        LISTENER.reset(before)
