"""One column of a frame, an array or a file, as the kinds and the rules see it."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import (
    MISSING_AMONG_WORDS,
    as_number,
    category_key,
    distinct_cells,
    is_missing,
    typed_numbers,
)
from fieldwise.errors import InputError
from fieldwise.features.notation import EITHER_WAY, TEXT_TYPES, Notation, has, marks_shown, parse_numbers

FEW = 10  # with fewer rows, any column may have all its values different
MOSTLY = 0.8


@dataclass(frozen=True)
class Column:
    name: str
    cells: Any
    """An Arrow array or a NumPy array."""
    rows: Array | None = None
    """Each cell's row number. None for an array, which has no column that numbers its rows."""
    categorical: bool = False
    """Whether it came with a categorical type."""
    notation: Notation | None = None
    """How its file writes numbers."""
    is_index: bool = False
    """Whether it was a frame's index."""
    category_option: ClassVar[str] = "kinds={{{!r}: 'category'}}"
    groups_option: ClassVar[str] = "`groups`"

    @cached_property
    def distinct(self) -> tuple[list[Any], Array]:
        """The different cells, and each row's position among them."""
        return distinct_cells(self.cells)

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of rows for each `category_key`. Missing values do not count."""
        cells, positions = self.distinct
        counts = Counter[str]()
        for cell, count in zip(cells, np.bincount(positions).tolist(), strict=True):
            if not is_missing(cell) and (key := category_key(cell)) not in MISSING_AMONG_WORDS:
                counts[key] += count
        return counts

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        return Path()

    @property
    def is_text(self) -> bool:
        return isinstance(self.cells, pa.Array) and self.cells.type in TEXT_TYPES

    @property
    def is_dated(self) -> bool:
        kind = self.cells.type if isinstance(self.cells, pa.Array) else pa.null()
        return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))

    @property
    def own_mark(self) -> str | None:
        """The decimal mark that a frame's text shows, if that has commas."""
        if self.notation or typed_numbers(self.cells) is not None:
            return None
        texts = self.cells if self.is_text else pa.array([c for c in self.distinct[0] if isinstance(c, str)], "string")
        marks = marks_shown(texts) if has(texts, ",") else set()
        return min(marks) if len(marks) == 1 else None

    @cached_property
    def parsed(self) -> tuple[Array, Array]:
        """The cells as numbers with NaN for the rest, and the mask of those that are neither number nor missing."""
        if (numbers := typed_numbers(self.cells)) is not None:
            return numbers, np.zeros(len(numbers), bool)
        if self.is_dated:
            return np.full(len(self.cells), np.nan), self.cells.is_valid().to_numpy(zero_copy_only=False)
        if self.is_text and not any(re.match(r"\s*[^\W\d]", cell or "") for cell in self.cells[:1].to_pylist()):
            return self._parse(self.cells)  # numbers mostly differ, and words mostly repeat
        cells, positions = self.distinct
        is_text = np.array([isinstance(cell, str) for cell in cells], bool)
        typed = [np.nan if isinstance(cell, str) else as_number(cell) for cell in cells]
        numbers, unread = np.array(typed, np.float64), np.array([number is None for number in typed], bool)
        if is_text.any():
            numbers[is_text], unread[is_text] = self._parse(pa.array([cell for cell in cells if isinstance(cell, str)]))
        return numbers[positions], unread[positions]

    def numbers(self, advice: str) -> Array:
        """The cells as numbers, with NaN for missing values. Any other cell is an error that ends with the advice."""
        numbers, unread = self.parsed
        if unread.any():
            row = int(unread.argmax())
            text = self.shown(row)
            if re.match(EITHER_WAY, text) and not any(map(str.isalpha, text)):
                advice = "That may mark decimals or thousands. Save the numbers with no mark for thousands"
                advice += ", and a point for decimals." if "," in text else ", or decimals with a comma."
            raise self.error(row, f"should hold numbers, but has {text}. {advice}")
        return numbers

    def first_cells(self, n: int | None) -> list[Any]:
        """The first `n` cells that are not missing, as they came. None of a column that has a type for numbers."""
        if isinstance(self.cells, pa.Array):
            cells = [] if pa.types.is_primitive(self.cells.type) else self.cells.drop_null()[:n].to_pylist()
        else:
            cells = self.cells if self.cells.dtype.kind in "OSU" else []
        return list(islice(filterfalse(is_missing, cells), n))

    def cells_at(self, rows: Array) -> list[Any]:
        cells, positions = self.distinct
        return [cells[position] for position in positions[rows]]

    def shown(self, row: int) -> str:
        """A cell for a message."""
        cells, positions = self.distinct
        return repr(str(cells[positions[row]])[:40])

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"Column {self.name!r} {problem}")

    def _parse(self, texts: pa.Array) -> tuple[Array, Array]:
        return parse_numbers(texts, self.name, self.notation or Notation(usual="."))
