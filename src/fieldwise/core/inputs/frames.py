"""Hand results back in the kind of table that the user gave."""

import sys
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.partitions import in_memory, is_frame_of


def table_like(X: Any, columns: dict[str, Array]) -> Any:
    """A frame of `X`'s library with `X`'s index or, if `X` is no frame, a NumPy record array."""
    if isinstance(X, np.ndarray):
        return table_of(None, columns)
    if isinstance(X, pa.Table):
        return pa.table({name: _in_arrow(cells) for name, cells in columns.items()})
    if is_frame_of("polars", X):
        return sys.modules["polars"].DataFrame(_plain(columns))
    if is_frame_of("pandas", X):
        return sys.modules["pandas"].DataFrame(_plain(columns), X.index.view())
    given = _frame(X)
    if not isinstance(given, nw.DataFrame | nw.LazyFrame):
        return table_of(None, columns)
    backend = given.implementation if isinstance(given, nw.DataFrame) else given.head(0).collect().implementation
    frame, index = table_of(backend, columns), nw.maybe_get_index(given)
    return frame if index is None else frame.set_axis(index)


def table_of(library: Any, columns: dict[str, Array]) -> Any:
    """A frame of this library or, with None, a NumPy record array."""
    if library is None:
        return np.rec.fromarrays(list(columns.values()), [(name, cells.dtype) for name, cells in columns.items()])
    return nw.from_dict(_plain(columns), backend=library).to_native()


def index_of(X: Any) -> Any:
    """A pandas or Dask frame's index, or None."""
    frame = _frame(in_memory(X))
    return nw.maybe_get_index(frame) if isinstance(frame, nw.DataFrame) else None


def _plain(columns: dict[str, Array]) -> dict[str, Any]:
    return {name: cells.tolist() if cells.dtype.kind in "OU" else cells for name, cells in columns.items()}


def _in_arrow(cells: Array) -> Any:
    """NumPy's text is slow to convert and mostly names a few classes, so each name is converted once."""
    if cells.dtype.kind != "U":
        return cells.tolist() if cells.dtype == object else cells
    whole = pa.Array.from_buffers(pa.binary(cells.itemsize), len(cells), [None, pa.py_buffer(cells.tobytes())])
    coded = whole.dictionary_encode()
    names = np.frombuffer(b"".join(coded.dictionary.to_pylist()), cells.dtype)
    return pa.array(names.tolist(), pa.string()).take(coded.indices)


def _frame(X: Any) -> Any:
    """A series, as of texts, counts as a frame of one column."""
    given = nw.from_native(X, pass_through=True, allow_series=True)
    return given.to_frame() if isinstance(given, nw.Series) else given
