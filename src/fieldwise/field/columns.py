"""Turn arrays and frames into one matrix of values: numbers as they are, categories as codes, gaps as NaN."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils.validation import check_array

from fieldwise.archive import stored
from fieldwise.core.arrays import Array
from fieldwise.core.cells import as_cells, as_number, category_key, is_gap
from fieldwise.errors import InputError
from fieldwise.limits import MAX_COLUMNS

UNKNOWN = -1.0  # the code of a category that no labelled row has
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|row|rowid|rownames|no|nr|key)\W*$|^unnamed|^\W*$)|[a-z]I[Dd]$")
_ENOUGH_TO_TELL = 10  # with fewer rows, any column may have all its values different


@stored("columns")
@dataclass(frozen=True)
class Columns:
    """The feature columns, as learned from the labelled rows."""

    given: tuple[str, ...]
    """Every column of the input, in order. Those of an array are called x0, x1 and so on."""
    library: str | None
    """The module of the input's frame type, or None for an array."""
    names: tuple[str, ...]
    categories: tuple[tuple[Any, ...] | None, ...]
    """For each name, its categories; None for a column of numbers."""
    left_out: dict[str, str]
    """Why each of the other columns is no feature."""

    @classmethod
    def learn(cls, X: Any) -> "Columns":
        """Decide which columns are numbers, which are categories and which are not features at all."""
        table = as_table(X)
        given = _names(table)
        if len(given) > MAX_COLUMNS:
            raise InputError(f"There are {len(given):,} columns; the limit is {MAX_COLUMNS:,}.")
        framed = isinstance(table, nw.DataFrame)
        dtypes = table.schema.dtypes() if framed else [None] * len(given)
        numbers = _all_numbers(table)
        kinds = {
            name: _kind(name if framed else None, _cells(table, j) if numbers is None else numbers[:, j], dtypes[j])
            for j, name in enumerate(given)
        }
        left_out = {name: kind for name, kind in kinds.items() if isinstance(kind, str)}
        features = {name: kind for name, kind in kinds.items() if not isinstance(kind, str)}
        if not features:
            reasons = "; ".join(f"{name!r} is {reason}" for name, reason in left_out.items())
            raise InputError(f"No column can serve as a feature{': ' if reasons else ''}{reasons}.")
        library = nw.get_native_namespace(table).__name__ if framed else None
        return cls(given, library, tuple(features), tuple(features.values()), left_out)

    @property
    def is_text(self) -> Array:
        return np.array([categories is not None for categories in self.categories])

    def read(self, X: Any, reader: str = "FieldClassifier") -> Array:
        """The feature columns of `X`. A frame's are matched by name, and an array's by position."""
        table = self._select(as_table(X), reader)
        values = None if self.is_text.any() else _all_numbers(table)
        if values is None:
            values = np.column_stack([self._read_column(j, _cells(table, j)) for j in range(len(self.names))])
        infinite = np.isinf(values)
        return np.where(infinite, np.nan, values) if infinite.any() else values

    def write(self, values: Array) -> Any:
        """The reverse of `read`: these values in the kind of table that was given."""
        if self.library is None and not self.is_text.any():
            return values
        columns = {
            name: cells if categories is None else [categories[int(code)] if code >= 0 else None for code in cells]
            for name, categories, cells in zip(self.names, self.categories, values.T, strict=True)
        }
        if self.library is None:
            return np.array(list(columns.values()), dtype=object).T
        return nw.from_dict(columns, backend=nw.Implementation.from_string(self.library)).to_native()

    def _select(self, table: Any, reader: str) -> Any:
        if isinstance(table, nw.DataFrame) and self.library is not None:
            present = _names(table)
        elif table.shape[1] == len(self.given):
            present = self.given
        else:
            raise InputError(
                f"X has {table.shape[1]} features, but {reader} is expecting {len(self.given)} features as input."
            )
        if present == self.names:
            return table
        position = {name: j for j, name in enumerate(present)}
        if missing := [name for name in self.names if name not in position]:
            more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
            raise InputError(f"These rows lack the labelled rows' column {', '.join(map(repr, missing[:5]))}{more}.")
        return table[:, [position[name] for name in self.names]]

    def _read_column(self, j: int, cells: Array) -> Array:
        categories = self.categories[j]
        if categories is not None:
            codes = {category_key(category): code for code, category in enumerate(categories)}
            texts = [None if is_gap(cell) else str(cell) for cell in cells.tolist()]
            meaning = {text: np.nan if text is None else codes.get(category_key(text), UNKNOWN) for text in set(texts)}
            return np.array([meaning[text] for text in texts], dtype=np.float64)
        numbers = _numbers(cells)
        if numbers is None:
            row = next(i for i, cell in enumerate(cells) if as_number(cell) is None)
            raise InputError(f"Column {self.names[j]!r} holds numbers, but row {row} has {str(cells[row])!r}.")
        return numbers


def as_table(X: Any) -> Any:
    """`X` as a narwhals frame or a two-dimensional array, with at least one row."""
    table = nw.from_native(X, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if not isinstance(table, nw.DataFrame):
        cells = as_cells(X) if isinstance(X, list | tuple) else X
        table = check_array(cells, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
    if not len(table):
        raise InputError("There are no rows: found 0 sample(s), while a minimum of 1 is required.")
    return table


def _names(table: Any) -> tuple[str, ...]:
    if isinstance(table, nw.DataFrame):
        return tuple(str(name) for name in table.columns)
    return tuple(f"x{j}" for j in range(table.shape[1]))


def _cells(table: Any, j: int) -> Array:
    if not isinstance(table, nw.DataFrame):
        return table[:, j]
    series = table[:, j]
    return series.cast(nw.Float64).to_numpy() if series.dtype.is_numeric() else as_cells(series)


def _all_numbers(table: Any) -> Array | None:
    """The whole table in one step, if every column has a numeric type."""
    if isinstance(table, nw.DataFrame):
        if not all(dtype.is_numeric() for dtype in table.schema.dtypes()):
            return None
        table = table.to_numpy()
    return np.asarray(table, dtype=np.float64) if table.dtype.kind in "biuf" else None


def _numbers(cells: Array) -> Array | None:
    if cells.dtype.kind in "biuf":
        return np.asarray(cells, dtype=np.float64)
    numbers = [as_number(cell) for cell in cells.tolist()]
    return None if None in numbers else np.array(numbers, dtype=np.float64)


def _kind(name: str | None, cells: Array, dtype: Any) -> tuple[Any, ...] | str | None:
    """A column's categories, or None for numbers, or the reason to leave it out."""
    if dtype in (nw.Date, nw.Datetime, nw.Time):
        return "a timestamp"
    numbers = None if dtype in (nw.Categorical, nw.Enum) else _numbers(cells)
    if numbers is not None:
        return "a row number or id" if name is not None and _counts_rows(name, numbers) else None
    filled = [cell if isinstance(cell, str | int | float) else str(cell) for cell in cells.tolist() if not is_gap(cell)]
    spellings = {category_key(cell): cell for cell in sorted(set(filled), key=str, reverse=True)}
    alone = sum(count == 1 for count in Counter(map(category_key, filled)).values())
    if len(filled) >= _ENOUGH_TO_TELL and alone > 0.9 * len(filled):
        return "an id or free text"
    return tuple(spellings[key] for key in sorted(spellings))


def _counts_rows(name: str, numbers: Array) -> bool:
    """Whether these are whole numbers, all different, that count up by one or are called an id."""
    if len(numbers) < _ENOUGH_TO_TELL or not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    return bool((np.diff(numbers) == 1).all() or (_ID_NAME.search(name) and len(np.unique(numbers)) == len(numbers)))
