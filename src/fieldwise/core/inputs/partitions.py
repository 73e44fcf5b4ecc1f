"""Treat a table in memory and a Dask array or frame alike. Dask is imported only when it is met."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import narwhals as nw
import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import plain_table

Result = TypeVar("Result")


def is_partitioned(table: Any) -> bool:
    """Whether this is a Dask array, frame or series."""
    return hasattr(type(table), "__dask_graph__") and hasattr(table, "to_delayed")


def is_sparse(table: Any) -> bool:
    """Whether this is one of SciPy's sparse matrices, without the cost of importing them."""
    return hasattr(type(table), "tocsr")


def is_frame_of(library: str, table: Any) -> bool:
    """Whether this is a `DataFrame` of "pandas" or of "polars", without the cost of importing that."""
    return isinstance(table, getattr(sys.modules.get(library), "DataFrame", ()))


def in_memory(table: Any) -> Any:
    """The table itself, computed if it is partitioned."""
    return table.compute() if is_partitioned(table) else table


def partitions(table: Any) -> list[Any]:
    """A partitioned table's runs of whole rows, in order, as delayed NumPy arrays or pandas frames."""
    return list(_whole_rows(table).to_delayed().ravel() if _is_array(table) else table.to_delayed())


def map_partitions(function: Callable[[Any], Result], table: Any) -> list[Result]:
    """Call `function` on each partition, where it lives, and bring the results back in order.

    A table in memory is one partition. A partition may be empty.

    >>> map_partitions(len, np.zeros((5, 2)))
    [5]
    """
    if not is_partitioned(table):
        return [function(table)]
    import dask

    call = dask.delayed(function)
    return list(dask.compute(*[call(part) for part in partitions(table)]))


def map_rows(function: Callable[..., Array], table: Any, like: Array, beside: list[Any] | None = None) -> Any:
    """Apply a function that gives one result a row. A partitioned table gives a lazy Dask array.

    `like` is an array with the results' type and, after its first axis, their shape. The function never sees an
    empty partition. `beside` has a second argument for each partition.
    """
    if not is_partitioned(table):
        return function(table, *beside or ())
    import dask
    import dask.array as da

    none = like[:0]
    call = dask.delayed(lambda part, *more: np.asarray(function(part, *more), none.dtype) if len(part) else none)
    parts = partitions(table)
    others = [[dask.delayed(item, traverse=False)] for item in beside] if beside else [[]] * len(parts)
    sizes = table.chunks[0] if _is_array(table) else [np.nan] * len(parts)
    pieces = [
        da.from_delayed(call(part, *more), (n, *none.shape[1:]), meta=none)
        for part, more, n in zip(parts, others, sizes, strict=True)
    ]
    return da.concatenate(pieces)


def partition_sizes(table: Any) -> list[int]:
    """The number of rows in each partition. A Dask frame is read to find out."""
    if is_partitioned(table) and _is_array(table) and not np.isnan(table.shape[0]):
        return list(table.chunks[0])
    return map_partitions(lambda part: part.shape[0] if is_sparse(part) else len(part), table)


def row_count(table: Any) -> int:
    """Of any table or column. Anything else counts as one cell."""
    if is_partitioned(table) or hasattr(table, "__len__"):
        return sum(partition_sizes(table))
    frame = nw.from_native(table, pass_through=True)
    return int(frame.select(nw.len()).collect().item()) if isinstance(frame, nw.LazyFrame) else 1


def sample_positions(n_rows: int, size: int, seed: int) -> Array:
    """At most `size` positions, drawn uniformly without replacement, in random order."""
    return np.random.default_rng(seed).choice(n_rows, min(size, n_rows), replace=False)


def take_rows(table: Any, positions: Array, sizes: list[int] | None = None) -> Any:
    """The rows at these positions, in this order and in memory. Pass the partition sizes if they are known."""
    if not is_partitioned(table):
        frame = nw.from_native(plain_table(table), eager_only=True, allow_series=True, pass_through=True)
        if isinstance(frame, nw.DataFrame | nw.Series):
            return frame[positions].to_native()
        return table[positions] if hasattr(table, "ndim") else [table[row] for row in positions]
    import dask

    edges = np.cumsum([0, *(sizes or partition_sizes(table))])
    order = np.argsort(positions, kind="stable")
    wanted = np.split(positions[order], np.searchsorted(positions[order], edges[1:-1]))
    jobs = [(part, rows - edge) for part, rows, edge in zip(partitions(table), wanted, edges, strict=False)]
    pieces = dask.compute(*[dask.delayed(take_rows)(*job) for job in [job for job in jobs if len(job[1])] or jobs[:1]])
    if _is_array(table):
        return np.concatenate(pieces)[np.argsort(order)]
    import pandas as pd

    return pd.concat(pieces).iloc[np.argsort(order)]


def _is_array(table: Any) -> bool:
    return hasattr(table, "numblocks")


def _whole_rows(array: Any) -> Any:
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array
