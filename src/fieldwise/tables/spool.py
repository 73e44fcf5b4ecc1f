"""A file's chunks, read once in the background and kept for every pass over them."""

import mmap
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from threading import Condition, Thread
from typing import IO, Self

import numpy as np
import pyarrow as pa

from fieldwise.errors import InputError
from fieldwise.tables.table import Table

_HELD_BYTES = 2**26
_MOST_OF_DISK = 0.5  # of the room that is free at the start


class Spool:
    """The first chunks stay in memory. Any that there is no room for are read from the source again.

    The copy of the others is a private file in `folder`, which the system removes however the process ends.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._changed = folder, Condition()
        self._chunks: list[Callable[[], Table]] = []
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

    def fill(self, read: Callable[[], Iterator[Table]], *, on_disk: bool = True) -> None:
        """Only text is slow enough to read to be worth a copy `on_disk`."""
        self._read, self._on_disk, self._filling = read, on_disk, True
        self._file: IO[bytes] = tempfile.TemporaryFile(dir=self._folder, prefix=".")  # noqa: SIM115
        self._thread = Thread(target=self._fill)
        self._thread.start()

    def __iter__(self) -> Iterator[Table]:
        for number in count():
            with self._changed:
                while self._filling and len(self._chunks) <= number:
                    self._changed.wait()
                if len(self._chunks) <= number:
                    break
            yield self._chunks[number]()
        if self._error:
            raise self._error
        if not self._is_whole:
            yield from islice(self._read(), number, None)

    def _fill(self) -> None:
        try:
            room, size = _MOST_OF_DISK * shutil.disk_usage(self._folder).free * self._on_disk, 0
            for chunk in _one_ahead(self._read()):
                is_held = (size := size + chunk.cells.nbytes) <= _HELD_BYTES
                if not self._filling or not (is_held or (chunk.typed is None and self._file.tell() < room)):
                    return
                kept = partial(replace, chunk) if is_held else self._stored(chunk)
                with self._changed:
                    self._chunks.append(kept)
                    self._changed.notify_all()
            self._is_whole = True
        except InputError as error:
            self._error = error
        except OSError:
            pass  # a fault of the source shows again when that is read
        finally:
            with self._changed:
                self._filling = False
                self._changed.notify_all()

    def _stored(self, chunk: Table) -> Callable[[], Table]:
        table = pa.table([chunk.rows, chunk.lines, *chunk.cells.columns], ["", "", *chunk.names])
        start = self._file.tell()
        with pa.ipc.new_stream(self._file, table.schema) as writer:
            writer.write_table(table)
        self._file.flush()
        return partial(self._unpacked, chunk.take(np.arange(0)), start, self._file.tell())

    def _unpacked(self, like: Table, start: int, end: int) -> Table:
        before = start % mmap.ALLOCATIONGRANULARITY
        stored = mmap.mmap(self._file.fileno(), end - start + before, access=mmap.ACCESS_READ, offset=start - before)
        table = pa.ipc.open_stream(pa.py_buffer(stored).slice(before)).read_all()
        cells = table.select(range(2, table.num_columns))
        return replace(like, cells=cells, rows=table[0].to_numpy(), lines=table[1].to_numpy())


def _one_ahead(chunks: Iterator[Table]) -> Iterator[Table]:
    """The next chunk is parsed while this one is stored."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = reader.submit(next, chunks, None)
            yield chunk
