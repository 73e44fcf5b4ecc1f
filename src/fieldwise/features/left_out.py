"""The rules that find a column to be no feature."""

import re

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.column import FEW, MOSTLY, Column
from fieldwise.features.ids import counts_rows, is_repeated_id, is_stored_index, marks_groups

EMPTY = "empty in the labelled rows"
UNHELPFUL = "free text that does not help on held-out labels"
UNREAD = "text or images that your pipeline does not name"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MOMENT = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})([t ,].*)?"
    r"|\d\d?:\d\d(:[\d.]+)? ?[ap]m"
)
_CLOCK = re.compile(r"([01]?\d|2[0-3]):\d\d(:[\d.]+)?")
_CLOCK_NAME = re.compile(r"(?i)^(time|when|hour)$|clock|stamp|date|start|arriv|depart|creat|(\b|_)(end|ts|at)(\b|_)")
_TIME_NAME = re.compile(r"(?i)time|date|epoch|(^|[\W_])(ts|at)$")
_DATE_NAME = re.compile(
    r"(?i:(^|[\W_])(date|datetime|timestamp|datum|fecha)($|[\W_])|^(day|when|time|created|updated)$|_(at|on)$)|[a-z]Date"
)


def why_left_out(column: Column, kind: str, labels: Array | None) -> str | None:
    """Why a column of this kind is no feature, if it is none."""
    numbers, unread = column.parsed
    numeric = kind == "number" and not unread.any()
    if not (np.isfinite(numbers).any() if numeric else column.is_dated or column.counts):
        return EMPTY
    if is_stored_index(column):
        return "a stored index"
    if column.is_dated or (_counts_time(column.name, numbers) if numeric else _tells_time(column)):
        return "a timestamp"
    if numeric and counts_rows(column):
        return "a row number or id"
    if kind != "category":
        return None
    counts = column.counts
    if counts.total() >= FEW and sum(count == 1 for count in counts.values()) > 0.9 * counts.total():
        return "an id or free text"
    if is_repeated_id(column) and marks_groups(column, labels):
        return f"an id that repeats, to be given as {column.groups_option}"
    return None


def _counts_time(name: str, numbers: Array) -> bool:
    """Whether a column is called a date or a time, and holds this century's moments as numbers."""
    spans = [(9e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)] if _TIME_NAME.search(name) else []
    if _DATE_NAME.search(name):
        spans += [(36526, 73051), (20000101, 21000101)]  # a spreadsheet's day numbers, and YYYYMMDD
    return any(low <= np.nanmin(numbers) and np.nanmax(numbers) < high for low, high in spans)


def _tells_time(column: Column) -> bool:
    """Whether these are dates or times of day. `3:25` is a duration, unless its name or its order tells the time."""
    counts = column.counts
    if sum(count for key, count in counts.items() if _MOMENT.fullmatch(key)) > MOSTLY * counts.total():
        return True
    if not all(map(_CLOCK.fullmatch, counts)):
        return False
    cells, positions = column.distinct
    clocks = [str(cell).strip() for cell in cells]
    times = [clock.zfill(len(clock) + (clock[1] == ":")) for i in positions if _CLOCK.fullmatch(clock := clocks[i])]
    return bool(_CLOCK_NAME.search(column.name)) or (len(counts) >= FEW and times == sorted(times))
