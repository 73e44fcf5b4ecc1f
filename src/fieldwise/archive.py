"""The versioned file format: a zip archive of one JSON document and the arrays that it names.

Nothing is pickled. A file can only ask for the dataclasses marked `@stored`, so loading runs none of its code.
"""

import dataclasses
import io
import json
import math
import os
import zipfile
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fieldwise.atomic import replacing
from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.limits import MAX_ARCHIVE_BYTES

VERSION = 1
_INDEX = "fieldwise.json"
_HEADER_BYTES = 128
_TYPES: dict[str, type] = {}
Stored = TypeVar("Stored", bound=type)


def stored(name: str) -> Callable[[Stored], Stored]:
    """Let a dataclass into archives. `name` and the names of its fields become part of the format."""

    def register(cls: Stored) -> Stored:
        _TYPES[name] = cls
        return cls

    return register


def save(path: str | os.PathLike[str], kind: str, content: Any) -> None:
    """Write stored dataclasses, arrays, containers and scalars to `path`, whole or not at all."""
    packer = _Packer()
    index = json.dumps({"version": VERSION, "kind": kind, "content": packer.pack(content)}).encode()
    if len(index) + sum(array.nbytes + _HEADER_BYTES for array in packer.arrays) > MAX_ARCHIVE_BYTES:
        raise InputError(f"The {kind} is over the limit of {MAX_ARCHIVE_BYTES:,} bytes. Use fewer rows or columns.")
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        # Members that are opened carry no date, so the same content always gives the same bytes.
        with file.open(_INDEX, "w") as member:
            member.write(index)
        for number, array in enumerate(packer.arrays):
            with file.open(f"{number}.npy", "w") as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def load(path: str | os.PathLike[str], kind: str) -> Any:
    """Read back what `save` wrote, or say why the file is not that."""
    with open(path, "rb") as stream:  # noqa: PTH123
        if not b"PK".startswith(stream.read(2)):
            raise InputError(f"{path} is not a fieldwise {kind} file.")
        try:
            with zipfile.ZipFile(stream) as file:
                return _Unpacker(file).unpack(_content(file, path, kind))
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zip, zlib, JSON and NumPy each have errors of their own for damaged bytes
            raise damaged(path) from error


def damaged(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{path} is cut short or damaged. Restore it from a copy, or make it again.")


def _content(file: zipfile.ZipFile, path: str | os.PathLike[str], kind: str) -> Any:
    if _INDEX not in file.namelist():
        raise InputError(f"{path} is not a fieldwise {kind} file.")
    if sum(member.file_size for member in file.infolist()) > MAX_ARCHIVE_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_ARCHIVE_BYTES:,} bytes.")
    index = json.loads(file.read(_INDEX))
    if index["version"] > VERSION:
        raise InputError(f"{path} is from a newer release (format {index['version']}). Upgrade fieldwise to open it.")
    if index["kind"] != kind:
        raise InputError(f"{path} holds a fieldwise {index['kind']}, not a {kind}.")
    return index["content"]


class _Packer:
    """Turns values into JSON. An array or dataclass that is shared is written once, and is still shared when read."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._records: list[Any] = []
        self._references: dict[int, dict[str, int]] = {}

    def pack(self, value: Any) -> Any:
        if id(value) in self._references:
            return self._references[id(value)]
        if isinstance(value, np.generic):
            return self.pack(value.item())
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"objects": self.pack(value.tolist())}
        if isinstance(value, np.ndarray):
            return self._remember(value, "array", self.arrays)
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.pack(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.pack(list(pair)) for pair in value.items()]}
        for name, cls in _TYPES.items():
            if dataclasses.is_dataclass(value) and type(value) is cls:
                fields = {field.name: self.pack(getattr(value, field.name)) for field in dataclasses.fields(value)}
                self._remember(value, "same", self._records)
                return {"type": name, "fields": fields}
        raise InputError(f"A {type(value).__name__} cannot be saved. Use text, numbers, lists, dicts or arrays.")

    def _remember(self, value: Any, key: str, earlier: list[Any]) -> dict[str, int]:
        self._references[id(value)] = {key: len(earlier)}
        earlier.append(value)
        return self._references[id(value)]


class _Unpacker:
    """The reverse of `_Packer`. Both number the dataclasses in the order in which they are completed."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self._arrays: dict[int, Array] = {}
        self._records: list[Any] = []

    def unpack(self, value: Any) -> Any:
        match value:
            case list():
                return [self.unpack(item) for item in value]
            case {"float": text}:
                return float(text)
            case {"objects": items}:
                return np.array(self.unpack(items), dtype=object)
            case {"array": number}:
                if number not in self._arrays:
                    self._arrays[number] = _read_array(self._file.read(f"{number}.npy"))
                return self._arrays[number]
            case {"tuple": items}:
                return tuple(self.unpack(items))
            case {"dict": pairs}:
                return dict(self.unpack(pairs))
            case {"type": name, "fields": dict() as fields}:
                record = _TYPES[name](**{field: self.unpack(item) for field, item in fields.items()})
                self._records.append(record)
                return record
            case {"same": number}:
                return self._records[number]
            case dict():
                raise ValueError(f"unknown entry with the keys {list(value)}")
        return value


def _read_array(content: bytes) -> Array:
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError("an array claims more data than it holds")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)
