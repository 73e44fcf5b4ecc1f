"""The cells of a table of a few rows. To set up each of its columns would take far longer than to read them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.core.inputs.partitions import is_frame_of

_ARROW = pa.Table | pa.RecordBatch


def is_short(X: Any, most_rows: int) -> bool:
    """Whether this is a frame or an array of objects with so few rows. An array of numbers is quicker to read whole."""
    if type(X) is np.ndarray:
        return X.dtype.kind == "O" and X.ndim == 2 and 0 < len(X) <= most_rows
    is_frame = is_frame_of("pandas", X) or is_frame_of("polars", X) or isinstance(X, _ARROW)
    return is_frame and 0 < len(X) <= most_rows


def cells_by_column(X: Any, names: Sequence[str], given: Sequence[str], *, by_name: bool) -> list[list[Any]] | None:
    """The cells in the columns of these `names`, or None unless the short table plainly has them.

    An array has the `given` columns, as has a frame unless it is read `by_name`.
    """
    header, columns = _columns(X)
    present = header if by_name and header else given
    found = dict(zip(present, columns, strict=False))
    if not len(found) == len(present) == len(columns) or not found.keys() >= set(names):
        return None
    return [found[name].to_pylist() if isinstance(X, _ARROW) else list(found[name]) for name in names]


def _columns(X: Any) -> tuple[list[str], Sequence[Any]]:
    if isinstance(X, np.ndarray):
        return [], X.T.tolist()
    if isinstance(X, _ARROW):
        return X.schema.names, X.columns
    if is_frame_of("polars", X):
        return X.columns, list(X.to_dict(as_series=False).values())
    return list(map(str, X.columns)), X.to_numpy(object).T.tolist()
