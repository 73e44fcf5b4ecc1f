"""Read a file's rows with the column kinds of a model."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.columns import Columns
from fieldwise.features.kinds.category import UNKNOWN, Category
from fieldwise.features.kinds.choice import Kind
from fieldwise.features.kinds.guess import Confidence, Guess
from fieldwise.features.kinds.image import picture_digest, picture_of, unreadable_note
from fieldwise.features.kinds.number import Number
from fieldwise.tables.names import listed
from fieldwise.tables.table import Table

_NAMED = 10
_GUESSES = b"guesses"


def read_features(table: Table, columns: Columns) -> pa.Table:
    """Field rows with the names, order and types of a model's `columns_`. Other columns are passed over."""
    found = [table.find(name) for name in columns.names]
    own = set(columns.names).intersection(found)
    pairs = zip(columns.names, found, strict=True)
    missing = [name for name, match in pairs if match is None or (match != name and match in own)]
    if missing := [name for name in missing if name not in columns.optional or columns.optional == columns.names]:
        remedy = (not own and table.header_doubt) or " Add it, or train without it (--ignore)."
        raise InputError(f"{table.source} lacks the labelled rows' column {listed(missing)}.{remedy}")
    return converted(table, dict(zip(columns.names, columns.kinds, strict=True)))


def converted(table: Table, kinds: Mapping[str, Kind]) -> pa.Table:
    """Guesses may be absent. Beside features they are marked, since a row stays the same row whatever is guessed."""
    optional = [name for name, kind in kinds.items() if isinstance(kind, Guess | Confidence)]
    absent = {name: Column(name, pa.nulls(len(table), pa.string())) for name in optional if not table.find(name)}
    cells = {name: kind.convert(absent.get(name) or table.column(name)) for name, kind in kinds.items()}
    return pa.table(cells, metadata={_GUESSES: json.dumps(optional)} if 0 < len(optional) < len(kinds) else None)


def without_guesses(features: pa.Table) -> pa.Table:
    guesses = json.loads((features.schema.metadata or {}).get(_GUESSES, "[]"))
    return features.select([name for name in features.column_names if name not in guesses]) if guesses else features


def as_given(table: Table, columns: Columns) -> dict[str, Any]:
    """The labelled rows as a model was given them. Release 0.1 also gave it columns that it then left out."""
    kinds = {name: Number() if why == "a row number or id" else Category(()) for name, why in columns.left_out.items()}
    every: dict[str, Any] = kinds | dict(zip(columns.names, columns.kinds, strict=True))
    blank = {name: pa.nulls(len(table)) for name, why in columns.left_out.items() if why == "a timestamp"}
    return {name: blank[name] if name in blank else every[name].convert(table.column(name)) for name in columns.given}


def comparable(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of features as it tells rows apart: an image counts by its content, wherever its file lies."""
    if not is_images(cells):
        return cells
    digests = [cell and picture_digest(picture_of(cell) or b"").hex() for cell in cells.to_pylist()]
    return pa.chunked_array([digests], pa.string())


def is_images(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_large_binary(cells.type))


def unreadable_notes(table: Table, features: pa.Table, columns: Columns) -> list[str]:
    """Sentences that name the first images which cannot be read. It is an error if none can."""
    notes = []
    for name in [name for name in columns.vectors if is_images(features[name])]:
        keys = columns.kind_of(name).values(cells := features[name].to_pylist())[:, 0]
        rows = np.flatnonzero(keys == UNKNOWN)
        note = partial(unreadable_note, scales=columns.kind_of(name).encoder.scales)
        notes += [note(picture_of(cells[row]), f"{table.where(row)}: the image") for row in rows[:_NAMED]]
        notes += [f"Nor can {len(rows) - _NAMED:,} more images in {table.source}."] * (len(rows) > _NAMED)
        if len(rows) == len(keys):
            raise InputError(f"No image in {table.source} can be read. {notes[0]}")
    return notes


def count_missing_marks(table: Table, features: pa.Table) -> Counter[str]:
    """For each column of numbers that has any, how many cells hold a mark such as `n/a` in place of a number."""
    missing_marks: Counter[str] = Counter()
    for name, numbers in zip(features.column_names, features.columns, strict=True):
        typed = table.cells[found] if (found := table.find(name)) else numbers
        if pa.types.is_floating(numbers.type) and not pa.types.is_floating(typed.type):
            missing_marks[name] = len(typed) - typed.null_count - int(np.count_nonzero(np.isfinite(numbers.to_numpy())))
    return +missing_marks


def missing_notes(source: str, missing_marks: Counter[str]) -> tuple[str, ...]:
    """A sentence that counts those marks, if there are any."""
    counts = ", ".join(f"{count:,} in {name!r}" for name, count in missing_marks.most_common(3))
    more = f", and more in {len(missing_marks) - 3} other columns" if len(missing_marks) > 3 else ""
    return (f"Marks such as n/a in {source} were read as missing values: {counts}{more}.",) if missing_marks else ()
