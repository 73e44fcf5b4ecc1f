"""Records as a zip archive of one JSON document and the arrays that it names."""

import io
import json
import math
import os
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from fieldwise.atomic import replacing
from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.limits import MAX_ARCHIVE_BYTES

_INDEX = "fieldwise.json"
_HEADER_BYTES = 128


@dataclass(frozen=True)
class Record:
    """Named fields, each of which holds records, arrays, containers or scalars."""

    name: str
    fields: dict[str, Any]

    def __getitem__(self, field: str) -> Any:
        return self.fields[field]


class OtherKind(InputError):
    """The file is sound, but holds another `kind` of thing than was asked for."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


def write(path: str | os.PathLike[str], version: int, content: Record) -> None:
    arrays: list[Array] = []
    index = json.dumps({"version": version, "kind": content.name, "content": _pack(content, arrays)}).encode()
    if len(index) + sum(array.nbytes + _HEADER_BYTES for array in arrays) > MAX_ARCHIVE_BYTES:
        raise InputError(f"The {content.name} is over the limit of {MAX_ARCHIVE_BYTES:,} bytes. Use fewer rows.")
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        # Members that are opened carry no date, so the same content always gives the same bytes.
        with file.open(_INDEX, "w") as member:
            member.write(index)
        for number, array in enumerate(arrays):
            with file.open(f"{number}.npy", "w") as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(stream: BinaryIO, path: str | os.PathLike[str], kind: str, latest: int) -> tuple[int, Any]:
    """The file's version and its content."""
    if not b"PK".startswith(stream.read(2)) or _INDEX not in (file := zipfile.ZipFile(stream)).namelist():
        raise InputError(f"{path} is not a fieldwise {kind} file.")
    if sum(member.file_size for member in file.infolist()) > MAX_ARCHIVE_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_ARCHIVE_BYTES:,} bytes.")
    index = json.loads(file.read(_INDEX))
    if index["version"] > latest:
        raise InputError(f"{path} is from a newer release (format {index['version']}). Upgrade fieldwise to open it.")
    if index["kind"] != kind:
        raise OtherKind(f"{path} holds a fieldwise {index['kind']}, not a {kind}.", index["kind"])
    return index["version"], _unpack(index["content"], file, [])


def kind_of(path: str | os.PathLike[str]) -> str | None:
    """What a file says that it holds, or None if it does not say. `read` tells what is wrong with it."""
    with suppress(Exception), zipfile.ZipFile(path) as file, file.open(_INDEX) as index:
        return re.findall(r'"kind": "([\w-]+)"', index.read(100).decode())[0]
    return None


def _pack(value: Any, arrays: list[Array]) -> Any:
    match value:
        case np.generic():
            return _pack(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype == object:
            return {"objects": _pack(value.tolist(), arrays)}
        case np.ndarray():
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case list():
            return [_pack(item, arrays) for item in value]
        case tuple():
            return {"tuple": _pack(list(value), arrays)}
        case dict():
            return {"dict": [_pack(list(pair), arrays) for pair in value.items()]}
        case Record():
            return {"type": value.name, "fields": {name: _pack(item, arrays) for name, item in value.fields.items()}}
    raise InputError(f"A {type(value).__name__} cannot be saved. Use text, numbers, lists, dicts or arrays.")


def _unpack(value: Any, file: zipfile.ZipFile, records: list[Record]) -> Any:
    match value:
        case list():
            return [_unpack(item, file, records) for item in value]
        case {"float": text}:
            return float(text)
        case {"objects": items}:
            return np.array(_unpack(items, file, records), dtype=object)
        case {"array": number}:
            return _read_array(file.read(f"{number}.npy"))
        case {"tuple": items}:
            return tuple(_unpack(items, file, records))
        case {"dict": pairs}:
            return dict(_unpack(pairs, file, records))
        case {"type": name, "fields": dict() as fields}:
            records.append(Record(name, {field: _unpack(item, file, records) for field, item in fields.items()}))
            return records[-1]
        case {"same": number}:  # version 1 wrote a shared record once, and numbered records as they were completed
            return records[number]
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
