"""Part a table's rows by a column. Dates are cut into calendar periods, and many numbers into ranges."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from itertools import product
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.tables.names import counting_order, is_number
from fieldwise.tables.table import Table

_MOST, _MOST_PERIODS, _RANGES, _ENOUGH_ROWS = 48, 36, 10, 100
_DATE = re.compile(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?:[T ].*)?")
_MONTHS = [date(2000, month, 1).strftime(form).lower() for month in range(1, 13) for form in ("%b", "%B")]
_SPELLED = "%d {} %Y", "{} %d %Y", "%d {} %y", "{} %Y"
_CALENDAR = (
    lambda day: day.isoformat(),
    lambda day: day.strftime("%G-W%V"),
    lambda day: day.strftime("%Y-%m"),
    lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
    lambda day: str(day.year),
)


@dataclass(frozen=True)
class Periods:
    names: list[str]
    codes: Array
    """Each row's."""
    is_in_order: bool
    """Whether one follows another, as months do and sites do not."""

    @classmethod
    def of(cls, table: Table, column: str) -> "Periods":
        cells = table.text(column).dictionary_encode()
        texts, positions = cells.dictionary.to_pylist(), cells.indices.fill_null(len(cells.dictionary)).to_numpy()
        counts = np.bincount(positions, minlength=len(texts))[: len(texts)]
        if not texts:
            raise InputError(f"{table.source}: column {column!r} is empty, so it parts no rows.")
        keys, names, is_in_order = _named(texts, counts, f"{table.source}: column {column!r}")
        ordered = list(dict.fromkeys(name for _, name in sorted(zip(keys, names, strict=True))))
        codes = np.array([*map({name: code for code, name in enumerate(ordered)}.get, names), len(ordered)])[positions]
        return cls(ordered + ["(empty)"] * bool(cells.null_count), codes, is_in_order)


def _named(texts: list[str], counts: Array, where: str) -> tuple[list[Any], list[str], bool]:
    """For each distinct cell, a key to sort by and its part's name."""
    if days := _days(texts, where) if all(map(_DATE.fullmatch, texts)) else _spelled_days(texts):
        return days, _calendar(days, counts), True
    if all(text.lower() in _MONTHS for text in texts):  # in the file's order, as a year may end among them
        return list(range(len(texts))), texts, True
    if all(map(is_number, texts)):
        numbers = np.array(texts, float)
        return numbers.tolist(), texts if len(texts) <= _MOST else _ranges(numbers, counts), True
    largest = set(np.argsort(-counts, kind="stable")[: _MOST - 1] if len(texts) > _MOST else range(len(texts)))
    keys = [(at not in largest, counting_order(text)) for at, text in enumerate(texts)]
    names = [text if at in largest else "(all others)" for at, text in enumerate(texts)]
    return keys, names, all(re.match(r"(19|20)\d\d\b", text) for text in texts)


def _days(texts: list[str], where: str) -> list[date]:
    """With the year last, the day and the month must tell which is which."""
    parts = [found.groups() for text in texts if (found := _DATE.fullmatch(text))]
    year = "%Y" if len(parts[0][0]) == 4 or len(parts[0][2]) == 4 else "%y"
    readings = []
    for form in ["%Y-%m-%d"] if len(parts[0][0]) == 4 else [f"%d-%m-{year}", f"%m-%d-{year}"]:
        try:
            days = {each: datetime.strptime("-".join(each), form).date() for each in set(parts)}
        except ValueError:
            continue
        readings.append([days[each] for each in parts])
    if len({tuple(each) for each in readings}) != 1:
        doubt = (
            "may have the day or the month first" if readings else "has a date that does not exist, or several forms"
        )
        raise InputError(f"{where} {doubt}. Write its dates as 2024-03-01.")
    return readings[0]


def _spelled_days(texts: list[str]) -> list[date]:
    """Dates that name their month, such as `15 Feb 2026`. There are none unless all the texts have one form."""
    for form, month in product(_SPELLED, ("%b", "%B")):
        with suppress(ValueError):
            return [datetime.strptime(re.sub(r"[-,./ ]+", " ", text), form.format(month)).date() for text in texts]
    return []


def _calendar(days: list[date], counts: Array) -> list[str]:
    """The shortest of days, weeks, months, quarters and years that gives few periods, and enough rows in most."""
    names: list[str] = []
    for period in _CALENDAR:
        of_day = {day: period(day) for day in set(days)}
        if names and len(set(of_day.values())) == 1:
            break
        sizes = np.bincount(np.unique(names := [of_day[day] for day in days], return_inverse=True)[1], counts)
        is_monthly = period is _CALENDAR[0] and len({day.replace(day=1) for day in of_day}) == len(of_day) > 1
        if len(sizes) <= _MOST_PERIODS and np.median(sizes) >= _ENOUGH_ROWS:
            return [name[:7] for name in names] if is_monthly else names
    return names


def _ranges(numbers: Array, counts: Array) -> list[str]:
    """Of about as many rows each."""
    order, ranks = np.argsort(numbers), np.empty(len(numbers), np.intp)
    ranks[order] = (counts[order].cumsum() - counts[order]) * _RANGES // counts.sum()
    names = {rank: f"{numbers[ranks == rank].min():.10g} to {numbers[ranks == rank].max():.10g}" for rank in set(ranks)}
    return [names[rank] for rank in ranks]
