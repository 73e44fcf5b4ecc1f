"""The files that let a stream be killed at any moment: a journal of rows, and decisions that are only appended to.

Rows go into the journal before they are decided. The state is saved now and then with the length of the decisions,
and the journal is then emptied. To resume is to load the state and decide the journal's rows again.
"""

import os
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from fieldwise.cli.outputs import DECISIONS, refuse_overwrite
from fieldwise.errors import InputError

STATE, SECOND_LOOK, HISTORY, PICTURE = "tracker.fieldwise", "second_look.csv", "forecast.csv", "forecast.png"
_JOURNAL = ".fieldwise-journal"
_OUTPUTS = (STATE, DECISIONS, SECOND_LOOK, HISTORY, PICTURE)
_FRAME = struct.Struct("<QI")  # an entry's length and checksum
_TAIL = 4096


def claim(path: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse a folder unless it is free, or holds a tracker."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and --out needs a folder.")
    given = list(inputs)
    for name in _OUTPUTS:
        refuse_overwrite(path / name, given)
        if (path / name).exists() and not (path / STATE).exists():
            raise InputError(f"{path} already holds a {name}, but no tracker to carry on. Choose another --out.")


class Journal:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def append(self, entry: bytes) -> None:
        self._file.write(_FRAME.pack(len(entry), zlib.crc32(entry)) + entry)
        self._file.flush()

    def entries(self) -> Iterator[bytes]:
        """Every whole entry. One that a kill cut short was never decided."""
        self._file.seek(0)
        rest = memoryview(self._file.read())
        while len(rest) > _FRAME.size:
            size, checksum = _FRAME.unpack_from(rest)
            entry, rest = rest[_FRAME.size :][:size], rest[_FRAME.size + size :]
            if not 0 < len(entry) == size or zlib.crc32(entry) != checksum:
                return
            yield bytes(entry)

    def clear(self) -> None:
        self._file.truncate(0)


@contextmanager
def journal_in(folder: Path) -> Iterator[Journal]:
    """The folder's journal, which one process at a time can hold. The system frees it when that process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / _JOURNAL).open("a+b") as file:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another fieldwise track is writing to {folder}. Stop it, or choose another --out."
                ) from None
        for name in map(Path, _OUTPUTS):
            for left_by_a_kill in folder.glob(f".{name.stem}.*.partial{name.suffix}"):
                left_by_a_kill.unlink(missing_ok=True)
        yield Journal(file)


class Decisions:
    """Text that is written again after a kill is compared, not rewritten, so a reader sees each line once."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    @property
    def is_empty(self) -> bool:
        return not self._file.tell()

    def write(self, data: bytes) -> None:
        start = self._file.tell()
        there = self._file.read(len(data))
        same = len(there) if data.startswith(there) else 0
        if same < len(data):
            self._file.seek(start + same)
            self._file.truncate()
            self._file.write(data[same:])
            self._file.flush()

    def mark(self) -> tuple[int, int]:
        """Make sure that all so far is on the disk. Return its length, and a checksum of its end."""
        os.fsync(self._file.fileno())
        return _mark(self._file, self._file.tell())


@contextmanager
def decisions_in(folder: Path, mark: tuple[int, int]) -> Iterator[Decisions]:
    """The folder's decisions, from the `mark` that the state was saved with."""
    path = folder / DECISIONS
    if not mark[0]:
        path.touch()
    with ExitStack() as stack:
        file = stack.enter_context(path.open("r+b")) if path.exists() else None
        if file is None or _mark(file, mark[0]) != mark:
            raise InputError(
                f"{path} was changed or removed, so the stream cannot go on. Restore it, or choose another --out."
            )
        yield Decisions(file)


def _mark(file: BinaryIO, length: int) -> tuple[int, int]:
    file.seek(max(length - _TAIL, 0))
    return length, zlib.crc32(file.read(min(length, _TAIL)))
