"""Columns of measurements and counts."""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import as_number, is_missing
from fieldwise.features.column import FEW, MOSTLY, Column
from fieldwise.features.ids import is_called_id, is_repeated_id
from fieldwise.features.notation import Notation

_WHOLE_OR_SINGLE = int, np.integer, np.float32, np.bool_
_MEASURED = re.compile(r"[-+]?\d[\d.,]* ?([^\d\s+\-][^\d]{0,7})")
_GROUPED = re.compile(r"\W{0,3}[1-9]\d{0,2}[.,]\d{3}\W{0,3}")
_CODE = r"([A-Za-z]{1,3}-?\d[\d.]*[A-Za-z]?|\d*[A-Za-z]|\d+)"
_CODES = re.compile(rf"{_CODE}([ ,;|/+&]+{_CODE})*")


@dataclass(frozen=True)
class Number:
    name: ClassVar[str] = "number"
    categories: ClassVar[None] = None
    width: ClassVar[int] = 1
    mark: str | None = None
    """The decimal mark of labelled text that had commas. It settles `1,234` in a frame too short to show one."""

    @staticmethod
    def suits(column: Column) -> bool:
        """Damaged numbers count too, so that they are refused and never pass for categories."""
        if column.categorical or column.is_dated or is_repeated_id(column):
            return False
        return not column.parsed[1].any() or (
            not is_called_id(column) and (_has_strays(column) or _are_amounts(column))
        )

    @classmethod
    def learn(cls, column: Column, labels: Array | None) -> "Number":
        option = column.category_option.format(column.name)
        column.numbers(f"Leave bare numbers in it, or leave the column out. If they are codes, pass {option}.")
        return cls(column.own_mark)

    def notes(self, column: Column) -> tuple[str, ...]:
        return ()

    def read(self, column: Column) -> Array:
        if self.mark and not column.notation:
            column = replace(column, notation=Notation(settled=self.mark))
        return column.numbers("The labelled rows have numbers there. Mend that cell, or empty it.")

    def value(self, cell: Any) -> float | None:
        """What `read` makes of a cell, or None if that takes the rest of its column, as text does."""
        if isinstance(cell, float):
            return cell
        return as_number(cell) if isinstance(cell, _WHOLE_OR_SINGLE) or is_missing(cell) else None

    def convert(self, column: Column) -> Any:
        return self.read(column)


def _has_strays(column: Column) -> bool:
    """Whether these are measurements among which someone has typed words, and not codes such as 1 to 16 and A to D."""
    numbers, unread = column.parsed
    read = numbers[np.isfinite(numbers)]
    levels, fractional = len(np.unique(read)), bool((read % 1).any())
    if levels <= FEW and not fractional:
        return False
    strays = _strays(column)
    censored = fractional and levels > max(FEW, MOSTLY * (levels + len(strays)))  # as by a common `<0.1`
    if len(read) < MOSTLY * (len(read) + unread.sum()) and not censored:
        return False
    codes = list(filter(_CODES.fullmatch, strays))
    forms = {re.sub(r"\d+", "0", code) if any(map(str.isalpha, code)) else code for code in codes}
    varied = len(forms) > 1 or levels <= FEW  # 5K and 12K are one form, and likelier amounts
    return not (2 * len(codes) > len(strays) and varied and (2 * levels <= len(read) or not fractional))


def _are_amounts(column: Column) -> bool:
    """Whether these are numbers that cannot be read as they stand: `1,234` with two readings, or many like `12 kg`."""
    texts = _strays(column)
    if all(map(_GROUPED.fullmatch, texts)):
        return True
    unit = len(texts) > max(FEW, MOSTLY * len(column.counts)) and _MEASURED.fullmatch(texts[0])
    return bool(unit and all((found := _MEASURED.fullmatch(text)) and found[1] == unit[1] for text in texts))


def _strays(column: Column) -> list[str]:
    cells, positions = column.distinct
    return [str(cells[position]).strip() for position in np.flatnonzero(np.bincount(positions[column.parsed[1]]))]
