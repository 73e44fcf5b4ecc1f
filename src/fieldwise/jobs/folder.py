"""A job's outputs: one command at a time owns them, they change together, and what a person typed in them is kept.

Each output is written to a scratch file. The record, which holds their digests, is written last, and from then on the
change counts as made: if a kill stops the files from moving in, the next command moves in the rest.
"""

import errno
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from fieldwise.atomic import ANYONE, close_scratch, file_digest, held_open, leftovers, open_scratch, replacing
from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.privacy import allowed_permissions, restrict

RECORD = ".fieldwise-job.json"
DECISIONS, SUMMARY, REPORT, MODEL = "decisions.csv", "summary.json", "report.html", "model.fieldwise"
TO_LABEL, KEPT, SECOND_LOOK = "to_label.csv", "kept_answers.csv", "second_look.csv"
EARLIER = "earlier.fieldwise"
SUSPECTS, HISTORY = "suspect_labels.csv", "history.html"
OF_A_RUN = (DECISIONS, SUMMARY, REPORT, MODEL, TO_LABEL, KEPT, EARLIER, SUSPECTS, HISTORY)
_NOT_TYPED_IN = (".fieldwise", ".png", ".svg", ".pdf")


class OtherJobError(InputError):
    """The folder holds the results of other files than those given."""


@dataclass
class Folder:
    """Outputs that this process owns."""

    path: Path
    outputs: Sequence[str]
    record_name: str
    listener: Listener
    allowed: int = ANYONE
    """The permissions that a file here may have."""
    record: dict[str, str] = field(default_factory=dict)
    """The digest of each output as it was written and of the `job` that it came from, and that job's `options`."""
    in_place: list[Path] = field(default_factory=list)
    """Files that are written where they lie. They get no more permissions than the outputs."""
    _about: dict[str, str] = field(default_factory=dict)
    _discarded: list[str] = field(default_factory=list)

    @property
    def present(self) -> list[str]:
        return [name for name in self.outputs if (self.path / name).exists()]

    def keep_as_private_as(self, inputs: Sequence[Path | None]) -> None:
        self.allowed &= allowed_permissions(inputs, _lock(self.path / self.record_name))
        for path in filter(Path.exists, self.in_place):
            restrict(path, self.allowed)

    def is_edited(self, name: str) -> bool:
        """Whether a person may have typed into an output. With no digest on record, nothing rules that out."""
        file = self.path / name
        return file.exists() and _is_text(name) and digest(file) != self.record.get(name)

    def keep_copy(self, name: str) -> Path:
        """Copy an output byte for byte, under a name that is never written again."""
        file, word = self.path / name, "filled" if name == TO_LABEL else "edited"
        copies = (file.with_stem(f"{file.stem}.{word}-{number}") for number in count(1))
        copy = next(copy for copy in copies if not copy.exists())
        with replacing(copy, self.allowed & file.stat().st_mode) as scratch:
            shutil.copyfile(file, scratch)
        self.listener.note(f"{file} may hold something that you typed, so it is kept as {copy.name}.")
        return copy

    def remember(self, **about: str) -> None:
        """Entries for the record, which the next change of the outputs writes."""
        self._about |= about

    def discard(self, name: str) -> None:
        """Remove an output once the change that is being written has been made."""
        self._discarded.append(name)

    @contextmanager
    def writing(self, **about: str) -> Iterator[Callable[[str], Path]]:
        """Yield a function that gives the scratch path for an output's name. All move in when the block ends."""
        names: list[str] = []

        def stage(name: str) -> Path:
            names.append(name)
            return open_scratch(self._scratch(name), self.path / name, self.allowed)

        try:
            yield stage
            for name in names:
                close_scratch(self._scratch(name), self.path / name, self.allowed)
            digests = {name: digest(self._scratch(name)) for name in names if _is_text(name)}
            record = self.record | self._about | about | digests
            with replacing(self._scratch(self.record_name), self.allowed) as scratch:
                scratch.write_text(json.dumps(record), encoding="utf-8")
            self._move_in_or_undo(names)
            for name in self._discarded:
                if self.is_edited(name):
                    self.keep_copy(name)
                (self.path / name).unlink()
        finally:
            self._about, self._discarded = {}, []
            self._clear(names)

    def recover(self) -> None:
        """Finish the change that a killed command had made, or drop the one that it had only begun."""
        self.record = read_record(self.path / self.record_name)
        if self._scratch(self.record_name).exists():
            for name in self.outputs:
                if self._scratch(name).exists():
                    self._move_in(name)
            self._finish()
        self._clear(self.outputs)

    def _move_in_or_undo(self, names: Sequence[str]) -> None:
        for name in set(names) & set(self.present):
            try:
                os.link((self.path / name).resolve(), self._scratch(name, "old"))
            except OSError:  # not every file system has hard links
                shutil.copy2(self.path / name, open_scratch(self._scratch(name, "old"), self.path / name, self.allowed))
        try:
            for name in names:
                self._move_in(name)
            self._finish()
        except BaseException:
            self._scratch(self.record_name).unlink()
            for name in names:
                if not self._scratch(name).exists():
                    target, old = (self.path / name).resolve(), self._scratch(name, "old")
                    old.replace(target) if old.exists() else target.unlink()
            raise

    def _move_in(self, name: str) -> None:
        target, new = self.path / name, self._scratch(name)
        copy = self.keep_copy(name) if self.is_edited(name) and digest(target) != digest(new) else None
        try:
            new.replace(target.resolve())
        except PermissionError as error:
            if copy:
                copy.unlink()
            raise held_open(target) from error

    def _finish(self) -> None:
        self.record = read_record(new := self._scratch(self.record_name))
        new.replace(self.path / self.record_name) if self.record else new.unlink()

    def _clear(self, names: Sequence[str]) -> None:
        for name in (self.record_name, *names):
            new = self._scratch(name)
            for file in (new, self._scratch(name, "old"), *leftovers(new), *leftovers(self.path / name)):
                with suppress(OSError):
                    file.unlink()

    def _scratch(self, name: str, age: str = "new") -> Path:
        target = (self.path / name).resolve()
        return target.with_name(f".{target.stem}.{age}.partial{target.suffix}")


@contextmanager
def claim(
    path: Path, outputs: Sequence[str], inputs: Sequence[Path | None], listener: Listener, record: str = RECORD
) -> Iterator[Folder]:
    """Own these outputs in a folder for the length of a job. The system frees the lock however the process ends."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and --out needs a folder.")
    for name in outputs:
        refuse_overwrite(path / name, inputs)
    lock, is_new = _lock(path / record), not path.exists()
    try:
        held = FileLock(lock, fallback_to_soft=False).acquire(blocking=False)
    except Timeout:
        owned = path if record == RECORD else path / outputs[0]
        raise InputError(f"Another fieldwise command is writing to {owned}. Wait, or choose another --out.") from None
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        raise InputError(f"The file system of {path} cannot lock files. Choose an --out on a local disk.") from None
    try:
        with held:
            try:
                folder = Folder(path, outputs, record, listener)
                folder.keep_as_private_as(inputs)
                folder.recover()
                yield folder
            finally:
                with suppress(OSError):
                    lock.unlink()  # while it is held, so that no one else can be holding this file
    finally:
        if is_new:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def writing_files(
    files: Sequence[Path], inputs: Sequence[Path | None], listener: Listener, keep_record: bool = True
) -> Iterator[list[Path]]:
    """Yield a scratch path for each output of a command that has no folder. The record is named after the first.

    Outputs that seldom change need no record: whatever differs from its replacement is then kept as a copy.
    """
    if not files:
        yield []
        return
    first, *others = files
    names = [first.name, *(str(file.absolute()) for file in others)]
    refuse_overwrite(first, inputs)
    with claim(first.parent, names, inputs, listener, f".{first.name}.json") as folder:
        with folder.writing() as stage:
            yield [stage(name) for name in names]
        if not keep_record:
            (folder.path / folder.record_name).unlink(missing_ok=True)


def refuse_overwrite(out: Path, inputs: Sequence[Path | None]) -> None:
    """Refuse an output path that is one of the inputs, or a folder or a device."""
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is not a plain file, so it cannot be written. Choose another --out.")
    if out.exists() and any(path is not None and path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input, and would be overwritten. Choose another --out.")


def refuse_other_content(out: Path, what: str, is_ours: Callable[[bytes], bool]) -> None:
    """Refuse to replace a file unless its first bytes show that it holds `what` we write."""
    if out.exists() and out.stat().st_size:
        with out.open("rb") as stream:
            if not is_ours(stream.read(10_000)):
                raise InputError(f"{out} holds something other than {what}. Choose another --out, or remove it.")


def digest(file: Path) -> str:
    return file_digest(file).hex()


def _lock(record: Path) -> Path:
    return record.with_suffix(".lock")


def _is_text(name: str) -> bool:
    return not name.lower().endswith(_NOT_TYPED_IN)


def read_record(path: Path) -> dict[str, str]:
    try:
        record = dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return {}
    return {TO_LABEL if key == "to_label" else key: value for key, value in record.items()}  # as 0.1 named it
