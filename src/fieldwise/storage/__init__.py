"""The versioned file format: what a file holds, how it is packed, and how earlier versions become the latest.

Nothing is pickled. A file holds only the records of schema.toml, so opening one runs none of its code.
"""

import os
from collections.abc import Callable
from typing import TypeVar

from fieldwise.errors import InputError
from fieldwise.storage import archive, schema, version1, version2
from fieldwise.storage.archive import Record
from fieldwise.storage.binding import Binding

__all__ = ["VERSION", "Binding", "Record", "load", "save"]

Opened = TypeVar("Opened")
_MIGRATIONS = [version1.migrate, version2.migrate]
VERSION = len(_MIGRATIONS) + 1


def save(path: str | os.PathLike[str], content: Record) -> None:
    """Write the record to `path`, whole or not at all."""
    schema.check(content)
    archive.write(path, VERSION, content)


def load(path: str | os.PathLike[str], kind: str, build: Callable[[Record], Opened]) -> Opened:
    """What `build` makes of the file's record in the latest version, or an error that says why the file is unfit."""
    with open(path, "rb") as stream:  # noqa: PTH123
        try:
            version, content = archive.read(stream, path, kind, VERSION)
            for migrate in _MIGRATIONS[version - 1 :]:
                content = migrate(kind, content)
            schema.check(content)
            return build(content)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zip, zlib, JSON and NumPy each have errors of their own for damaged bytes
            raise InputError(f"{path} is cut short or damaged. Restore it from a copy, or make it again.") from error
