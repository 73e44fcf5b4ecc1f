"""Read JSON Lines: one object a line, whose keys are the columns."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.tables.names import column_names
from fieldwise.tables.table import Table, typed_table
from fieldwise.tables.text import UnfinishedLine


def is_json_lines(start: str) -> bool:
    """Whether the first line is a row. A whole table on one line is not."""
    row = _row(start.lstrip().partition("\n")[0])
    if not row or "\n" in start.strip():
        return row is not None
    nested = [cell for cell in row.values() if isinstance(cell, list | dict)]
    return len(nested) < len(row) and not any(isinstance(cell, list) and dict in map(type, cell) for cell in nested)


def json_chunks(blocks: Iterable[str], name: str) -> Iterator[Table]:
    """A key that a line lacks is a missing value."""
    keys: dict[str, Any] = {}
    rows: dict[int, dict[str, Any]] = {}
    done = 0
    for block in blocks:
        lines = {number: _row(line) for number, line in enumerate(block.split("\n"), done + 1) if line.strip()}
        done += block.count("\n")
        for number, row in lines.items():
            if row is None:
                fault = InputError if block.endswith("\n") else UnfinishedLine
                raise fault(f"{name}, line {number}: this is not one whole JSON object. Mend it, or remove it.")
            keys |= row
            rows[number] = row
        columns = [[row.get(key) for row in rows.values()] for key in keys]
        try:
            if keys:
                yield typed_table(name, column_names(list(keys), name), columns, np.array(list(rows), np.int64))
                rows = {}
        except UnicodeEncodeError as error:
            raise InputError(f"{name} has half a character in {error.object[-40:]!r}. Mend that cell.") from error


def _row(line: str) -> dict[str, Any] | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None
