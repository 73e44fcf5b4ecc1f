"""Hand results back in the kind of table that the user gave."""

import sys
from contextlib import suppress
from functools import cache, partial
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
        return pa.table(_plain(columns))
    if is_frame_of("polars", X):
        return sys.modules["polars"].DataFrame(_plain(columns))
    if is_frame_of("pandas", X):
        return _pandas_frame(columns, X.index)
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


def _pandas_frame(columns: dict[str, Array], index: Any) -> Any:
    """From blocks where pandas offers that, as its constructor takes half as long as deciding a row does."""
    pd = sys.modules["pandas"]
    with suppress(pa.ArrowException):  # objects that are no text
        if (parts := _pandas_parts(tuple(columns))) and all(cells.dtype.kind in "biufOU" for cells in columns.values()):
            assemble, header, as_text = parts
            blocks = [as_text(cells) if cells.dtype.kind in "OU" else cells[None] for cells in columns.values()]
            placed = list(zip(blocks, np.arange(len(blocks))[:, None], strict=True))
            return assemble(placed, index.view(), header.view())
    return pd.DataFrame(_plain(columns), index.view())


@cache
def _pandas_parts(names: tuple[str, ...]) -> tuple[Any, Any, Any] | None:
    """What assembles a frame, its header, and what makes a column of text. None before pandas 3."""
    import pandas as pd

    try:
        from pandas.api.internals import create_dataframe_from_blocks
    except ImportError:
        return None
    text = partial(pd.arrays.ArrowStringArray, dtype=pd.StringDtype("pyarrow", np.nan))
    return (
        create_dataframe_from_blocks,
        pd.Index(names),
        lambda cells: text(pa.array(cells.tolist(), pa.large_string())),
    )


def _plain(columns: dict[str, Array]) -> dict[str, Any]:
    return {name: cells.tolist() if cells.dtype.kind in "OU" else cells for name, cells in columns.items()}


def _frame(X: Any) -> Any:
    """A series, as of texts, counts as a frame of one column."""
    given = nw.from_native(X, pass_through=True, allow_series=True)
    return given.to_frame() if isinstance(given, nw.Series) else given
