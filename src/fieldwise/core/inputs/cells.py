"""What a single cell means: a missing value, a number or a category."""

import datetime
import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array

# How people and spreadsheets write "no value" among numbers, in lower case.
MISSING_WORDS = frozenset(
    {"", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "nan", "null", "none", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
MISSING_AMONG_WORDS = tuple(sorted(MISSING_WORDS - {"", "none", "-", "--"}))  # these are often categories
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_missing(value: Any) -> bool:
    """Whether a cell is None, NaN, pandas' NA or blank."""
    if isinstance(value, str):
        return not value.strip()
    if value is None or type(value).__name__ == "NAType":
        return True
    return not isinstance(value, np.ndarray) and bool(value != value)


def as_number(value: Any) -> float | None:
    """The cell as a number, NaN if it is missing, or None if it is other text."""
    if is_missing(value) or (isinstance(value, str) and value.strip().casefold() in MISSING_WORDS):
        return math.nan
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    try:
        return None if isinstance(value, str) and "_" in value else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def category_key(value: Any) -> str:
    """What the spellings of one category share: `Cat` and `cat `, or `1` and `1.0`."""
    return spelling(value).casefold()


def spelling(value: Any) -> str:
    """The same, but for letter case."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    whole, point, decimals = text.partition(".")
    return whole if point and whole.lstrip("-").isdigit() and not decimals.strip("0") else text


def without_slips(value: Any) -> str:
    """A spelling without what typing may add: full-width letters, or a full stop at the end."""
    return spelling(re.sub(r"(?<=\w)\.\s*$", "", unicodedata.normalize("NFKC", str(value))))


def typed_key(value: Any) -> str:
    return without_slips(value).casefold()


def as_cells(values: Any) -> Array:
    """A list, array, series or one-column frame as an array, with no missing value turned into text."""
    wrapped = nw.from_native(values, allow_series=True, eager_only=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame) and wrapped.shape[1] == 1:
        wrapped = wrapped[:, 0]
    if isinstance(wrapped, nw.Series):
        if wrapped.dtype.is_numeric() and not wrapped.null_count():
            return wrapped.to_numpy()
        return np.fromiter(wrapped.to_list(), object, len(wrapped))
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.array(np.nan if values.dtype.kind == "f" else None), values.data)
    return np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)


def plain_table(table: Any) -> Any:
    """An Arrow table with `plain_cells` for columns. Any other table stays as it is."""
    if isinstance(table, pa.RecordBatch):
        table = pa.Table.from_batches([table])
    for j, kind in enumerate(table.schema.types if isinstance(table, pa.Table) else []):
        if _is_unusual(kind):
            table = table.set_column(j, table.field(j).name, plain_cells(table.column(j).combine_chunks()))
    return table


def plain_cells(cells: pa.Array) -> pa.Array:
    """The same cells in a type that Arrow's functions all take."""
    kind = cells.type
    if not _is_unusual(kind):
        return cells
    if pa.types.is_run_end_encoded(kind):
        return plain_cells(cells.values).take(
            np.searchsorted(cells.run_ends, cells.offset + np.arange(len(cells)), "right")
        )
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(cells.indices, plain_cells(cells.dictionary))
    if kind in (pa.string_view(), pa.float16()):
        return cells.cast(pa.float32() if kind == pa.float16() else pa.large_string())
    if _nests_nanoseconds(kind):
        return plain_cells(cells.cast(_in_microseconds(kind), safe=False))
    return pa.array(cells.to_pylist())


def _is_unusual(kind: pa.DataType) -> bool:
    words = ("_view", "halffloat", "run_end", "arrow.bool8", "arrow.json")
    return any(word in str(kind) for word in words) or _nests_nanoseconds(kind)


def _nests_nanoseconds(kind: pa.DataType) -> bool:
    """Lists and records are read as Python objects, and Arrow has none for nanoseconds unless pandas is there."""
    return pa.types.is_nested(kind) and "[ns" in str(kind) and kind != _in_microseconds(kind)


def _in_microseconds(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_map(kind):
        return pa.map_(*(each.with_type(_in_microseconds(each.type)) for each in (kind.key_field, kind.item_field)))
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_in_microseconds(each.type)) for each in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        inner = _in_microseconds(kind.value_type)
        return kind if inner == kind.value_type else pa.large_list(inner)
    if getattr(kind, "unit", None) != "ns":
        return kind
    if pa.types.is_time(kind):
        return pa.time64("us")
    return pa.duration("us") if pa.types.is_duration(kind) else pa.timestamp("us", kind.tz)


def stored_index(schema: pa.Schema) -> tuple[str, ...]:
    """The columns that were a pandas or Dask frame's index."""
    return tuple(name for name in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str))


def column_cells(column: Any) -> Any:
    """A narwhals series as an Arrow array, where Arrow gives its cells back as they were, and otherwise in NumPy."""
    if not isinstance(column, nw.Series):
        return pa.array(column.astype(f"{column.dtype.kind}8[us]")) if column.dtype.kind in "mM" else column
    if column.dtype == nw.Float64:
        return column.to_numpy()
    if column.dtype != nw.Object:
        # pandas calls a column of objects text after a look at its first cells. Arrow refuses it if it is not.
        with suppress(TypeError, ValueError, NotImplementedError):
            cells = column.to_arrow()
            kind = getattr(cells.type, "value_type", cells.type)
            if not (cells.type.num_fields or kind.num_fields or isinstance(kind, pa.BaseExtensionType)):
                return plain_cells(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)
    return as_cells(column)


def typed_numbers(cells: Any) -> Array | None:
    """An Arrow or NumPy array in one step, if it holds numbers, truth values or durations, which become seconds."""
    if isinstance(cells, np.ndarray):
        return np.asarray(cells, dtype=np.float64) if cells.dtype.kind in "biuf" else None
    kind = cells.type
    if pa.types.is_duration(kind):
        return cells.cast(pa.int64()).to_numpy(zero_copy_only=False) / float(_PER_SECOND[kind.unit])
    if pa.types.is_decimal(kind):  # through its digits, as a direct cast may miss the nearest float
        return cells.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return np.asarray(cells.to_numpy(zero_copy_only=False), dtype=np.float64)
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False) if pa.types.is_boolean(kind) else None


def distinct_cells(column: Any) -> tuple[list[Any], Array]:
    """The different cells of an Arrow or NumPy array, and each row's position among them.

    Whatever takes Python to find out about a cell is then found out once, however many rows have that cell.

    >>> distinct_cells(np.array(["b", None, "b"]))
    (['b', None], array([0, 1, 0]))
    """
    if isinstance(column, pa.Array):
        coded = column.dictionary_encode()
        listed = [*coded.dictionary.to_pylist(), None]
        positions = coded.indices.cast("int64").fill_null(len(listed) - 1).to_numpy()
        used = np.bincount(positions, minlength=len(listed)) > 0
        return [listed[number] for number in np.flatnonzero(used)], (np.cumsum(used) - 1)[positions]
    if column.dtype != object:
        cells, positions = np.unique(column, return_inverse=True)
        return cells.tolist(), positions
    cells = column.tolist()
    # Unlike cells of other types, their spellings can be hashed, and tell True from 1.
    spellings = cells if set(map(type, cells)) <= {str, type(None)} else list(map(repr, cells))
    distinct = dict(zip(spellings, cells, strict=True))
    position = {spelling: number for number, spelling in enumerate(distinct)}
    return list(distinct.values()), np.fromiter(map(position.__getitem__, spellings), np.intp, len(column))
