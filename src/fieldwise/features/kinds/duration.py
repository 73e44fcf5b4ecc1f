"""Columns of durations that are written with colons. Those with a type of their own are plain numbers."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.features.column import MOSTLY, Column

_DURATION = re.compile(r"(-?)(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")


@dataclass(frozen=True)
class Duration:
    """`3:25` is minutes and seconds, and `1:03:25` has hours too. Both are read in seconds, as is a bare number."""

    name: ClassVar[str] = "duration"
    categories: ClassVar[None] = None
    width: ClassVar[int] = 1
    example: ClassVar[str] = "3:25 or 1:03:25"

    @classmethod
    def suits(cls, column: Column) -> bool:
        cells, positions = column.distinct
        readable = np.array([cls.seconds(str(cell).strip()) is not None for cell in cells])[positions]
        return bool(readable.any() and readable.sum() > MOSTLY * column.parsed[1].sum() and not column.categorical)

    @classmethod
    def learn(cls, column: Column, labels: Array | None) -> "Duration":
        cls().read(column)
        return cls()

    def notes(self, column: Column) -> tuple[str, ...]:
        return ()

    def read(self, column: Column) -> Array:
        numbers, unread = column.parsed
        if not unread.any():
            return numbers
        cells, positions = column.distinct
        seconds = np.array([self.seconds(str(cell).strip()) for cell in cells], np.float64)[positions]
        if (stray := unread & np.isnan(seconds)).any():
            row = int(stray.argmax())
            raise column.error(
                row, f"should hold cells such as {self.example}, but has {column.shown(row)}. Mend that cell."
            )
        return np.where(unread, seconds, numbers)

    def convert(self, column: Column) -> Any:
        return self.read(column)

    @staticmethod
    def seconds(text: str) -> float | None:
        if not (found := _DURATION.fullmatch(text)):
            return None
        sign, hours, minutes, seconds = found.groups("0")
        return (3600 * float(hours) + 60 * float(minutes) + float(seconds.replace(",", "."))) * (-1 if sign else 1)
