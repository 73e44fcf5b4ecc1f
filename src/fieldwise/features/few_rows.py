"""The cells of a table of a few rows. To set up each of its columns would take far longer than to read them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.core.partitions import is_frame_of


def is_short(X: Any, most_rows: int) -> bool:
    """Whether this is a frame or an array of objects with so few rows. An array of numbers is quicker to read whole."""
    if type(X) is np.ndarray:
        return X.dtype.kind == "O" and X.ndim == 2 and 0 < len(X) <= most_rows
    is_frame = is_frame_of("pandas", X) or is_frame_of("polars", X) or isinstance(X, pa.Table | pa.RecordBatch)
    return is_frame and 0 < len(X) <= most_rows


def cells_by_row(X: Any, names: Sequence[str], given: Sequence[str], *, by_name: bool) -> list[Sequence[Any]] | None:
    """Each row's cells in the columns of these `names`, or None unless the short table plainly has them.

    An array has the `given` columns, as has a frame unless it is read `by_name`.
    """
    shape = X.shape
    present = _header(X) if by_name and not isinstance(X, np.ndarray) else given
    position = dict(zip(present, range(shape[1]), strict=False))
    if not len(position) == len(present) == shape[1] or None in (wanted := list(map(position.get, names))):
        return None
    if isinstance(X, pa.Table | pa.RecordBatch):
        return list(zip(*(X.column(j).to_pylist() for j in wanted), strict=True))
    if is_frame_of("polars", X):
        return list(zip(*(X.to_series(j).to_list() for j in wanted), strict=True))
    if is_frame_of("pandas", X):
        rows = [X.iloc[0].tolist()] if shape[0] == 1 else X.to_numpy(object).tolist()
    else:
        rows = X.tolist()
    return [list(map(row.__getitem__, wanted)) for row in rows]


def _header(X: Any) -> list[str]:
    if is_frame_of("pandas", X):
        return list(map(str, X.columns.tolist()))
    return X.columns if is_frame_of("polars", X) else X.schema.names
