"""The cells of a table of a few rows. To set up each of its columns would take far longer than to read them."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from fieldwise.core.partitions import is_frame_of

MOST_ROWS = 16


def few_rows(X: Any, names: Sequence[str], given: Sequence[str], *, by_name: bool) -> list[Sequence[Any]] | None:
    """Each row's cells in the columns of these `names`, or None if `X` is not plainly a short table that has them.

    An array has the `given` columns, as has a frame unless it is read `by_name`.
    """
    X = X.to_native() if isinstance(X, nw.DataFrame) else X
    if not _is_table(X) or len(shape := X.shape) != 2 or not 0 < shape[0] <= MOST_ROWS:
        return None
    present = _header(X) if by_name and not isinstance(X, np.ndarray) else given
    position = {name: j for j, name in enumerate(present)}
    if len(position) != shape[1] or not all(map(position.__contains__, names)):
        return None
    wanted = [position[name] for name in names]
    if isinstance(X, pa.Table | pa.RecordBatch):
        return list(zip(*(X.column(j).to_pylist() for j in wanted), strict=True))
    if is_frame_of("polars", X):
        return list(zip(*(X.to_series(j).to_list() for j in wanted), strict=True))
    rows = X.tolist() if isinstance(X, np.ndarray) else [X.iloc[row].tolist() for row in range(shape[0])]
    return [[row[j] for j in wanted] for row in rows]


def _is_table(X: Any) -> bool:
    """An array of numbers is quicker to read whole."""
    if type(X) is np.ndarray:
        return X.dtype.kind == "O"
    return is_frame_of("pandas", X) or is_frame_of("polars", X) or isinstance(X, pa.Table | pa.RecordBatch)


def _header(X: Any) -> list[str]:
    if is_frame_of("pandas", X):
        return list(map(str, X.columns.tolist()))
    return X.columns if is_frame_of("polars", X) else X.schema.names
