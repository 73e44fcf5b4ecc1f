"""Check records against schema.toml."""

import tomllib
from importlib.resources import files
from numbers import Integral, Real
from typing import Any

import numpy as np

from fieldwise.storage.archive import Record

RECORDS: dict[str, dict[str, str]] = tomllib.loads(
    files("fieldwise.storage").joinpath("schema.toml").read_text("utf-8")
)
_SCALARS: dict[str, Any] = {"none": type(None), "bool": bool | np.bool_, "int": Integral, "float": Real, "text": str}
_SCALARS["any"] = object
_CELLS = {"bool": "b", "int": "iu", "float": "f", "any": "biufUSOMm"}


def check(record: Record, shared: dict[str, int] | None = None) -> None:
    """Raise a ValueError unless the record has just the schema's fields, with their types and sizes."""
    fields, sizes = RECORDS[record.name], {True: {} if shared is None else shared, False: {}}
    if fields.keys() != record.fields.keys():
        raise ValueError(f"The record {record.name} has the fields {list(record.fields)}.")
    for name, kinds in fields.items():
        if not _is(record[name], kinds, sizes):
            raise ValueError(f"The field {record.name}.{name} is no {kinds}.")


def _is(value: Any, kinds: str, sizes: dict[bool, dict[str, int]]) -> bool:
    if kinds.startswith("list of "):
        return isinstance(value, list | tuple) and all(_is(item, kinds[len("list of ") :], sizes) for item in value)
    for kind in kinds.split(" | "):
        cells, _, shape = kind.partition("[")
        if shape:
            axes = shape.removesuffix("]").split(", ")
            if isinstance(value, np.ndarray) and value.dtype.kind in _CELLS[cells] and value.ndim == len(axes):
                return all(_agrees(axis, size, sizes) for axis, size in zip(axes, value.shape, strict=True))
        elif isinstance(value, Record) and value.name == kind:
            check(value, sizes[True])
            return True
        elif isinstance(value, _SCALARS.get(kind, ())):
            return True
    return False


def _agrees(axis: str, size: int, sizes: dict[bool, dict[str, int]]) -> bool:
    name = axis.removeprefix("new ")
    if name != axis:
        sizes[name.istitle()][name] = size
    return sizes[name.istitle()].setdefault(name, size) == size
