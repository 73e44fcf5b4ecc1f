"""The text of kept_answers.csv, which is written again with every answer. Each line is made only once."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from fieldwise.jobs.sheet import Entry
from fieldwise.tables.writing import csv_bytes, csv_text

_LINE = re.compile(r'((?:"[^"]*+"|[^"\n]++)*+)\n')


class KeptLines:
    def __init__(self, columns: Callable[[Sequence[Entry]], Mapping[str, Any]], label: str) -> None:
        """`columns` gives the sheet for some entries, in which `label` is neither first nor last."""
        self._columns, self._label, self._header = columns, label, ""
        self._around: dict[tuple[Any, ...], tuple[str, str]] = {}

    def prepare(self, entries: Sequence[Entry]) -> None:
        """Make the cells before and after the label, which need not be known yet."""
        if new := [entry for entry in entries if _key(entry) not in self._around]:
            columns = list(self._columns(new).items())
            at = [name for name, _ in columns].index(self._label)
            (start, *before), (end, *after) = _lines(dict(columns[:at])), _lines(dict(columns[at + 1 :]))
            self._header = f"{start},{_cell(self._label)},{end}\n"
            self._around.update(zip(map(_key, new), zip(before, after, strict=True), strict=True))

    def content(self, answers: Sequence[Entry]) -> bytes:
        self.prepare(answers)
        lines = (f",{_cell(entry.label)},".join(self._around[_key(entry)]) + "\n" for entry in answers)
        return csv_bytes(self._header + "".join(lines))


def _key(entry: Entry) -> tuple[Any, ...]:
    return entry.row, entry.chance, entry.round


def _lines(columns: Mapping[str, Any]) -> list[str]:
    return _LINE.findall(csv_text(columns))


@cache
def _cell(text: str) -> str:
    return _lines({"label": [text]})[1]
