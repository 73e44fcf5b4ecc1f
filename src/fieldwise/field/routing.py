"""Bring each row to the model of its source, from a table in memory or from each Dask partition."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.frames import table_like
from fieldwise.core.inputs.partitions import is_partitioned, map_rows, partition_sizes, sample_positions, take_rows
from fieldwise.features.columns import as_table
from fieldwise.field.base import FieldEstimator
from fieldwise.field.by_source import SourceModels
from fieldwise.field.groups import Groups, by_partition, has_column
from fieldwise.field.model import Model


class Routing(FieldEstimator):
    """An estimator that has a model for the whole field, and its `_own` for some sources."""

    _model: Model
    _own: dict[str, Model]
    groups_column_: str | None

    @property
    def _sources(self) -> SourceModels:
        self._require_fitted()
        return SourceModels(self._model, self._own)

    def _map(
        self,
        function: Callable[[Model, Array], Array],
        X: Any,
        groups: Any,
        like: Array,
        sources: SourceModels | None = None,
    ) -> Any:
        """Apply a function of a model and some values to every row, with the model of that row's source."""
        now, models = self._for(X), sources or self._sources

        def apply(part: Any, given: Any = None) -> Any:
            return now._by_parts(models.applying(function, None if given is None else Groups.read(part, given)), part)

        return map_rows(apply, X, like, self._by_partition(X, groups))

    def _tabulate(self, function: Callable[[Model, Array], dict[str, Array]], X: Any, groups: Any) -> Any:
        """Like `_map`, for a function that gives the columns of a table."""
        if not is_partitioned(X):
            return table_like(X, self._decided(self._sources.applying(function, self._groups(X, groups)), X))
        now = self._for(X)

        def table(part: Any, given: Any = None) -> Any:
            return now._tabulate(function, part, given)

        like, beside = table(take_rows(X, np.arange(1))), self._by_partition(X, groups)
        if isinstance(like, np.ndarray):
            return map_rows(table, X, like, beside)

        def tabulated(part: Any, partition_info: Any = None) -> Any:
            return table(part, beside and beside[partition_info["number"]]) if len(part) else like[:0]

        return X.map_partitions(tabulated, meta=like[:0])

    def _named(self, X: Any, groups: Any) -> Any:
        """The groups as given, or else the column that gave them before, if these rows have it."""
        column = self.groups_column_
        return column if groups is None and column is not None and has_column(X, column) else groups

    def _groups(self, X: Any, groups: Any, rows: Array | None = None) -> Groups | None:
        return None if (named := self._named(X, groups)) is None else Groups.read(X, named, rows)

    def _by_partition(self, X: Any, groups: Any) -> list[Any] | None:
        return None if (named := self._named(X, groups)) is None else by_partition(X, named)

    def _for(self, X: Any) -> Self:
        """The model to apply to `X`. Dask applies it later, by when this one may have learned more."""
        self._require_fitted()
        return copy(self) if is_partitioned(X) else self

    def _sample(self, X: Any, size: int) -> tuple[Array, Array, int]:
        """A random sample's positions and values, and the number of rows that it was drawn from."""
        self._require_fitted()
        sizes = partition_sizes(table := _table(X))
        positions = sample_positions(sum(sizes), size, self._model.training.seed)
        return positions, self._read(take_rows(table, positions, sizes)), sum(sizes)

    def _read_rows(self, X: Any, positions: Array) -> Array:
        return self._read(take_rows(_table(X), positions))


def _table(X: Any) -> Any:
    return X if is_partitioned(X) else as_table(X)
