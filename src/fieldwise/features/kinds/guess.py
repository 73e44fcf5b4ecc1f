"""Columns of guesses at the class, such as a language model's replies, and of their confidence."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import MISSING_AMONG_WORDS, category_key, is_missing, spelling
from fieldwise.features.column import Column
from fieldwise.features.kinds.category import UNKNOWN, Category
from fieldwise.features.kinds.number import Number
from fieldwise.limits import MAX_CLASSES

_WRAPPING = " *_`\"'“”‘’«»[](){}<>.,;:!。"  # noqa: RUF001
_AROUND = re.compile(r"(?s)<think>.*?</think>|```\w*(?=\s)|</?(answer|label|class|category)>")
_LEAD_IN = re.compile(
    r"(?i)^([-#>•]+ )|^\W*(the |final |predicted )*"
    r"(answer|label|class|classification|category|intent|sentiment|topic|output|prediction)[*\"']*\s*(:|=|is\b)"
)


def bare(cell: Any) -> str:
    """A reply without its markup, its quotes, a lead-in such as `Label:`, or any explanation on further lines.

    >>> bare("**Label:** Refund."), bare('{"label": "C#"}'), bare("Refund\\n\\nThe customer says so.")
    ('Refund', 'C#', 'Refund')
    """
    lines = (line for line in _AROUND.sub(" ", cell).splitlines()) if isinstance(cell, str) else [cell]
    texts = (_LEAD_IN.sub("", spelling(line)).strip(_WRAPPING) for line in lines)
    text = spelling(next(filter(None, texts), ""))
    return text + ")" * (text.count("(") - text.count(")"))


def reply_key(cell: Any) -> str:
    """What the replies that name one class share, and its name too."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", bare(cell)).casefold() or category_key(cell)


@dataclass(frozen=True)
class Guess(Category):
    """Each cell is read as its position among the replies that are known. A blank one is an abstention."""

    name: ClassVar[str] = "guess"
    confidence: str | None = None
    """The column that says how sure each guess is."""

    def notes(self, column: Column) -> tuple[str, ...]:
        return ()

    def read(self, column: Column) -> Array:
        if (
            isinstance(given := column.cells, pa.Array)
            and pa.types.is_signed_integer(given.type)
            and not given.null_count
        ):
            low, high = int((codes := given.to_numpy()).min(initial=0)), int(codes.max(initial=0))
            if high - low <= MAX_CLASSES:  # as in Snorkel's label matrix. They are their own positions
                return np.array(list(map(self.value, [*range(high + 1), *range(low, 0)])), np.float64)[codes]
        cells, positions = column.distinct
        return np.array(list(map(self.value, cells)), np.float64)[positions]

    def value(self, cell: Any) -> float:
        if is_missing(cell):
            return np.nan
        exact, loose = self._places
        if (key := category_key(cell)) in exact:
            return exact[key]
        return loose.get(reply_key(cell), np.nan if key in MISSING_AMONG_WORDS or key == "-1" else UNKNOWN)

    def convert(self, column: Column) -> Any:
        cells, positions = column.distinct
        return pa.array([None if is_missing(cell) else str(cell) for cell in cells], pa.string()).take(positions)

    @cached_property
    def _places(self) -> list[dict[str, int]]:
        """Of two that share a key, the first stands."""
        pairs = list(enumerate(self.categories))[::-1]
        return [{key(name): place for place, name in pairs} for key in (category_key, reply_key)]


@dataclass(frozen=True)
class Confidence(Number):
    """How sure a guess is, on any scale. A cell that is no number is a missing one."""

    name: ClassVar[str] = "confidence"

    def read(self, column: Column) -> Array:
        return column.parsed[0]
