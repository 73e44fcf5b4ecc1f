"""A text file's chunks, parsed once in the background and kept on disk for every pass over them."""

import mmap
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from threading import Condition, Thread
from typing import IO, Self

import pyarrow as pa

from fieldwise.errors import InputError
from fieldwise.tables.table import Table

_MOST_OF_DISK = 0.5  # of the room that is free at the start


class Spool:
    """The copy is a private file in `folder`, which the system removes however the process ends.

    Any chunks that it has no room for are read from the source again.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._changed = folder, Condition()
        self._ends = [0]
        self._filling = self._is_whole = False
        self._error: InputError | None = None
        self._thread: Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread:
            self._filling = False
            self._thread.join()
            self._file.close()

    def fill(self, read: Callable[[], Iterator[Table]]) -> None:
        self._read, self._filling = read, True
        self._file: IO[bytes] = tempfile.TemporaryFile(dir=self._folder, prefix=".")  # noqa: SIM115
        self._thread = Thread(target=self._fill)
        self._thread.start()

    def __iter__(self) -> Iterator[Table]:
        for number in count():
            with self._changed:
                while self._filling and len(self._ends) <= number + 1:
                    self._changed.wait()
                if len(self._ends) <= number + 1:
                    break
            yield self._unpacked(*self._ends[number : number + 2])
        if self._error:
            raise self._error
        if not self._is_whole:
            yield from islice(self._read(), number, None)

    def _fill(self) -> None:
        try:
            room = _MOST_OF_DISK * shutil.disk_usage(self._folder).free
            for chunk in self._read():
                if not self._filling or chunk.typed is not None or self._ends[-1] > room:
                    return
                self._keep(chunk)
            self._is_whole = True
        except InputError as error:
            self._error = error
        except OSError:
            pass  # a fault of the source shows again when that is read
        finally:
            with self._changed:
                self._filling = False
                self._changed.notify_all()

    def _keep(self, chunk: Table) -> None:
        table = pa.table([chunk.rows, chunk.lines, *chunk.cells.columns], ["", "", *chunk.names])
        if len(self._ends) == 1:
            self._first = chunk
        with pa.ipc.new_stream(self._file, table.schema) as writer:
            writer.write_table(table)
        self._file.flush()
        with self._changed:
            self._ends.append(self._file.tell())
            self._changed.notify_all()

    def _unpacked(self, start: int, end: int) -> Table:
        before = start % mmap.ALLOCATIONGRANULARITY
        stored = mmap.mmap(self._file.fileno(), end - start + before, access=mmap.ACCESS_READ, offset=start - before)
        table = pa.ipc.open_stream(pa.py_buffer(stored).slice(before)).read_all()
        cells = table.select(range(2, table.num_columns))
        return replace(self._first, cells=cells, rows=table[0].to_numpy(), lines=table[1].to_numpy())
