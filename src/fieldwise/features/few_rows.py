"""The cells of a table of a few rows. To set up each of its columns would take far longer than to read them."""

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.core.inputs.partitions import is_frame_of


def is_short(X: Any, most_rows: int) -> bool:
    """Whether this is a frame or an array of objects with so few rows. An array of numbers is quicker to read whole."""
    if type(X) is np.ndarray:
        return X.dtype.kind == "O" and X.ndim == 2 and 0 < len(X) <= most_rows
    is_frame = is_frame_of("pandas", X) or is_frame_of("polars", X) or isinstance(X, pa.Table | pa.RecordBatch)
    return is_frame and 0 < len(X) <= most_rows


def cells_by_column(X: Any, names: Sequence[str], given: Sequence[str], *, by_name: bool) -> list[list[Any]] | None:
    """The cells in the columns of these `names`, or None unless the short table plainly has them.

    An array has the `given` columns, as has a frame unless it is read `by_name`.
    """
    header, columns, listed = _parts(X)
    present = header if by_name and header else given
    found = dict(zip(present, columns, strict=False))
    if not len(found) == len(present) == len(columns) or not all(map(found.__contains__, names)):
        return None
    return list(map(listed, map(found.__getitem__, names)))


def _parts(X: Any) -> tuple[list[str], Sequence[Any], Callable[[Any], list[Any]]]:
    """The names, the columns, and what lists a column's cells."""
    if isinstance(X, np.ndarray):
        return [], X.T.tolist(), list
    if isinstance(X, pa.Table | pa.RecordBatch):
        return X.schema.names, X.columns, methodcaller("to_pylist")
    if is_frame_of("polars", X):
        return X.columns, X.get_columns(), methodcaller("to_list")
    # pandas has no public way to the columns' arrays but through a series for each, which takes seven times as long.
    arrays = X._iter_column_arrays() if hasattr(X, "_iter_column_arrays") else (each.array for _, each in X.items())
    return list(map(str, _listed(X.columns.values))), list(arrays), _listed


def _listed(cells: Any) -> list[Any]:
    """Of a NumPy or pandas array."""
    is_arrow = type(cells) is not np.ndarray and getattr(cells.dtype, "storage", None) == "pyarrow"
    return cells.__arrow_array__().to_pylist() if is_arrow else cells.tolist()
