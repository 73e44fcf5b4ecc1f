"""Which source each field row comes from: a site, an instrument, a patient."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import narwhals as nw
import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import as_cells, category_key, column_cells, distinct_cells, is_missing, plain_table
from fieldwise.core.inputs.partitions import in_memory, is_partitioned, partition_sizes, row_count, take_rows
from fieldwise.errors import InputError


@dataclass(frozen=True)
class Groups:
    names: tuple[Any, ...]
    codes: Array
    """Each row's position among the names, or -1 for a gap."""

    @classmethod
    def read(cls, X: Any, groups: Any, rows: Array | None = None) -> "Groups":
        """For all of X's rows, or these `rows`. `groups` is one a row, or the name of a column."""
        if isinstance(groups, cls):
            return groups
        if isinstance(groups, str):
            groups = column_of(X, groups)
        elif (size := row_count(groups)) != (n_rows := row_count(X)):
            raise InputError(f"There are {n_rows} rows but {size} groups. Give one group a row, or a column's name.")
        groups = in_memory(groups) if rows is None else take_rows(_indexable(groups), rows)
        cells, positions = distinct_cells(
            _flat(groups) if (series := _series(groups)) is None else column_cells(series)
        )
        names: dict[str, Any] = {}
        for cell in sorted((cell for cell in cells if not is_missing(cell)), key=str):
            names.setdefault(category_key(cell), cell)
        code_of = {key: code for code, key in enumerate(names)}
        codes = np.array([-1 if is_missing(cell) else code_of[category_key(cell)] for cell in cells], np.intp)
        return cls(tuple(names.values()), codes[positions])

    def __getitem__(self, rows: Any) -> "Groups":
        return Groups(self.names, self.codes[rows])

    def among(self, names: list[Any]) -> Array:
        """Each row's position among these names, or -1."""
        position = {category_key(name): number for number, name in enumerate(names)}
        return np.array([*(position.get(category_key(name), -1) for name in self.names), -1])[self.codes]

    def largest(self, least_rows: int, most: int) -> dict[Any, Array]:
        """The mask of each of the largest groups, by name."""
        sizes = np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]
        codes = np.sort(np.argsort(-sizes, kind="stable")[:most])
        return {self.names[code]: self.codes == code for code in codes if sizes[code] >= least_rows}


def by_partition(X: Any, groups: Any) -> list[Groups | str]:
    """The groups for each partition of X. A column's name stays so, for each partition to read when it is computed."""
    if not is_partitioned(X):
        return [Groups.read(X, groups)]
    if isinstance(groups, str):
        column_of(X, groups)
        return [groups] * X.npartitions
    known, edges = Groups.read(X, groups), np.cumsum([0, *partition_sizes(X)])
    return [known[start:end] for start, end in pairwise(edges)]


def has_column(X: Any, name: str) -> bool:
    if is_partitioned(X):
        return name in getattr(X, "columns", ())
    return (frame := _frame(X)) is not None and name in frame.collect_schema().names()


def column_of(X: Any, name: str) -> Any:
    if not has_column(X, name):
        raise InputError(f"groups names the column {name!r}, and the rows have none of that name.")
    return X[name] if is_partitioned(X) else _frame(X).select(name).lazy().collect()[name].to_native()


def without_column(X: Any, name: str) -> Any:
    return X.drop(columns=name) if is_partitioned(X) else _frame(X).drop(name).to_native()


def _frame(X: Any) -> Any:
    frame = nw.from_native(plain_table(X), pass_through=True)
    return frame if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None


def _indexable(groups: Any) -> Any:
    return groups if is_partitioned(groups) or _series(groups) is not None else _flat(groups)


def _series(groups: Any) -> Any:
    series = nw.from_native(groups, allow_series=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def _flat(groups: Any) -> Array:
    if (cells := as_cells(groups)).ndim != 1:
        raise InputError("Give one group a row, or a column's name.")
    return cells
