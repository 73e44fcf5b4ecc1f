"""The versioned file format: a zip archive of one JSON document and the arrays that it names.

Nothing is pickled. A file can only ask for the dataclasses marked `@stored`, so loading runs none of its code.
"""

import dataclasses
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fieldwise.atomic import replacing
from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.limits import MAX_ARCHIVE_BYTES

VERSION = 1
_INDEX = "fieldwise.json"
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
    arrays: dict[int, Array] = {}
    index = json.dumps({"version": VERSION, "kind": kind, "content": _pack(content, arrays)})
    if len(index) + sum(array.nbytes for array in arrays.values()) > MAX_ARCHIVE_BYTES:
        raise InputError(f"The {kind} is over the limit of {MAX_ARCHIVE_BYTES:,} bytes. Use fewer rows or columns.")
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr(_INDEX, index)
        for number, array in enumerate(arrays.values()):
            with file.open(f"{number}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str], kind: str) -> Any:
    """Read back what `save` wrote, or say why the file is not that."""
    with open(path, "rb") as stream:  # noqa: PTH123
        if stream.read(2) != b"PK":
            raise InputError(f"{path} is not a fieldwise {kind} file.")
        try:
            with zipfile.ZipFile(stream) as file:
                return _unpack(_content(file, path, kind), file, {})
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{path} is cut short or damaged. Restore it from a copy, or make it again.") from error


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


def _pack(value: Any, arrays: dict[int, Array]) -> Any:
    """Turn `value` into JSON. Its arrays go into `arrays` by identity, so one that is shared is written once."""
    if isinstance(value, np.generic):
        return _pack(value.item(), arrays)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": _pack(value.tolist(), arrays)}
    if isinstance(value, np.ndarray):
        arrays.setdefault(id(value), value)
        return {"array": list(arrays).index(id(value))}
    if isinstance(value, list):
        return [_pack(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _pack(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [_pack(list(pair), arrays) for pair in value.items()]}
    for name, cls in _TYPES.items():
        if type(value) is cls:
            fields = {field.name: _pack(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
            return {"type": name, "fields": fields}
    raise InputError(f"A {type(value).__name__} cannot be saved. Use text, numbers, lists, dicts or arrays.")


def _unpack(value: Any, file: zipfile.ZipFile, arrays: dict[int, Array]) -> Any:
    match value:
        case list():
            return [_unpack(item, file, arrays) for item in value]
        case {"float": text}:
            return float(text)
        case {"objects": items}:
            return np.array(_unpack(items, file, arrays), dtype=object)
        case {"array": number}:
            if number not in arrays:
                arrays[number] = _read_array(file, f"{number}.npy")
            return arrays[number]
        case {"tuple": items}:
            return tuple(_unpack(items, file, arrays))
        case {"dict": pairs}:
            return dict(_unpack(pairs, file, arrays))
        case {"type": name, "fields": dict() as fields}:
            return _TYPES[name](**{field: _unpack(item, file, arrays) for field, item in fields.items()})
    return value


def _read_array(file: zipfile.ZipFile, name: str) -> Array:
    with file.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize > file.getinfo(name).file_size:
            raise ValueError(f"{name} claims more data than it holds")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
