"""Lines below the header that are no rows: further headers, rules and padding."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.errors import InputError
from fieldwise.tables.names import HEAD_ROWS
from fieldwise.tables.table import Table

_BRACKETED = re.compile(r"\[\s*[^\d\s'\"].*\]|\((?![\d\W]+\)).*\)|-+")
_BASE = r"([kMcmnµμ]?(g|m|l|L|s|Hz|Pa|W|V|A|J|mol|bar)|h|min|years?|days?|°?[CFK°]|ppm|lbs?|ft|in|EUR|USD|GBP|[%$€£¥])"
_UNIT = re.compile(rf"{_BASE}[²³23]?(/{_BASE}[²³23]?)?")
_ROWS_A_LEVEL = 5


def without_repeated_headers(chunk: Table) -> Table:
    """Files that were joined end to end have their header again where each begins."""
    repeats = np.full(len(chunk), len(chunk.names) > 1)
    for name, cells in zip(chunk.names, chunk.cells.columns, strict=True):
        if not repeats.any() or pa.types.is_floating(cells.type):  # a name would not have been read as a number
            return chunk
        trimmed = pc.utf8_trim(cells, " \ufeff").fill_null("")
        repeats &= pc.equal(trimmed, "" if name.startswith("unnamed ") else name).to_numpy()
    return chunk.take(~repeats)


def without_rules(chunk: Table) -> Table:
    """A line of dashes such as `---,---` is drawn for the eye. In `-,-`, each dash is a missing value."""
    rules = chunk.is_empty("-") & (len(chunk.names) > 1)
    if rules.any():
        cells = chunk.take(rules)
        ruled = (pc.match_substring(cells.text(name), "---").fill_null(False).to_pylist() for name in chunk.names)
        rules[rules] = np.any(list(ruled), axis=0)
    return chunk.take(~rules) if rules.any() else chunk


def without_padding(chunks: Iterable[Table]) -> Iterator[Table]:
    """The chunks that have rows. Several empty rows at the very end are only a spreadsheet's unused cells."""
    held: list[Table] = []
    for chunk in filter(len, chunks):
        end = np.flatnonzero(~chunk.is_empty()).max(initial=-1) + 1
        if end:
            yield from held
            yield chunk if end == len(chunk) else replace(chunk.take(np.arange(end)), unfinished=False)
            held = []
        if end < len(chunk):
            held.append(chunk.take(np.arange(end, len(chunk))))
    if sum(map(len, held)) == 1:
        yield from held


def below_headers(first: Table) -> Table:
    """A file's first chunk without the header rows that are certain: Qualtrics' two more, or a row of units.

    Any other row that looks like one is refused, since it might be a row after all.
    """
    if len(first) < 2 or first.take(np.arange(1)).is_empty()[0]:
        return first
    head = first.take(np.arange(min(len(first), HEAD_ROWS)))
    for position in range(2):
        if all((cells[position].as_py() or "").startswith('{"ImportId"') for cells in first.cells.columns[:3]):
            return first.take(np.arange(position + 1, len(first)))
    if all(_starts_with_unit(head, name) for name in head.names):
        return first.take(np.arange(1, len(first)))
    if len(first) > 3 and _starts_unlike_the_rest(head):
        raise InputError(
            f"{first.where(0)}: this looks like a second header row. Keep one header, and remove the rest."
        )
    return first


def _starts_with_unit(head: Table, name: str) -> bool:
    """Whether a column's first cell is empty, a dash or a remark in brackets, or a unit above numbers."""
    cell = head.text(name)[0].as_py()
    if cell is None or _BRACKETED.fullmatch(cell):
        return True
    return bool(_UNIT.fullmatch(cell)) and not head.try_numbers(name)[1][1:].any()


def _starts_unlike_the_rest(head: Table) -> bool:
    """Whether the first row has words above numbers, or above a few categories, and no cell like those below it."""
    odd = 0
    for name in head.names:
        column = head.column(name)
        (numbers, unread), (cells, positions) = column.parsed, column.distinct
        if np.isfinite(numbers[0]) or (unread[0] and positions[0] in positions[1:]):
            return False
        odd += bool(unread[0]) and (not unread[3:].any() or _ROWS_A_LEVEL * len(cells) <= len(head))
    return odd > 1
