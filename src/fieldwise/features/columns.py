"""Turn arrays and frames into one matrix of values: numbers as they are, categories as codes, missing values as NaN.

A text or an image takes several values.
"""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain, pairwise, starmap
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import as_cells, column_cells, is_missing, plain_table, stored_index
from fieldwise.core.inputs.partitions import is_sparse
from fieldwise.core.kernels.compiled import map_blocks
from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.encoder_choice import with_copies, with_encoders
from fieldwise.features.few_rows import cells_by_column, is_short
from fieldwise.features.kinds.category import UNKNOWN, Category
from fieldwise.features.kinds.choice import Kind, learn_kinds
from fieldwise.features.kinds.guess import Confidence, Guess
from fieldwise.features.kinds.items import Items
from fieldwise.features.kinds.number import Number
from fieldwise.features.kinds.raw_text import RawText
from fieldwise.features.kinds.sparse_rows import SparseRows
from fieldwise.features.kinds.text import Text
from fieldwise.features.pixels import Picture
from fieldwise.limits import MAX_COLUMNS

_ITEM = str | bytes | os.PathLike | dict
_FEW_ROWS, _FEW_MIXED_ROWS = 16, 256
_PART_VALUES, _TURNED_ROWS = 2**24, 1024
_REUSED_VALUES = 3_500_000  # the allocator keeps a block of this size, and a larger one is paged in anew
_INFINITE = 1e300  # beyond this sums overflow, and the largest float is a common mark for "no value"


@dataclass(frozen=True)
class Columns:
    """The feature columns, as learned from the labelled rows."""

    given: tuple[str, ...]
    """Every column of the input, in order. Those of an array are called x0, x1 and so on."""
    library: str | None
    """The module of the input's frame type, or None for an array."""
    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    """For each name, how that column is read."""
    left_out: dict[str, str]
    """Why each of the other columns is no feature."""
    categorical: tuple[str, ...] = ()
    """The features that came with a categorical type, by which a pipeline may select them."""
    notes: tuple[str, ...] = ()
    """Sentences for the user, such as on spellings that were merged."""

    @classmethod
    def learn(
        cls,
        X: Any,
        labels: Array | None = None,
        kinds: Mapping[Any, str] | None = None,
        encoder: Any = None,
        raw_texts: Callable[[list[Column], dict[str, Any]], dict[str, bool]] | None = None,
        field: Any = None,
        fixed: Mapping[str, Kind] | None = None,
    ) -> "Columns":
        """Give each column a kind, or leave it out. `labels` are the rows' class codes, and `kinds` overrule.

        For a pipeline of the user's own, `raw_texts` finds the text columns that it reads. Some `field` rows with the
        same columns help to choose the encoders. Columns of guesses come with `fixed` kinds.
        """
        table = as_table(X)
        if is_sparse(table) and (rows := SparseRows.of(table, exactly=bool(kinds))):
            return cls(("x",), None, ("x",), (rows,), {})  # type: ignore[arg-type]
        table = table.toarray() if is_sparse(table) else table
        given = _names(table)
        if len(given) > MAX_COLUMNS:
            raise InputError(f"There are {len(given):,} columns; the limit is {MAX_COLUMNS:,}.")
        stated = {name: kind for name, kind in _stated(kinds, given).items() if name not in (fixed or ())}
        framed, numbers = isinstance(table, nw.DataFrame), None if stated else _all_numbers(table)
        columns = _columns(table if numbers is None else numbers, given, np.arange(len(table)) if framed else None)
        index = stored_index(X.schema) if isinstance(X, pa.Table) else ()
        columns = [replace(column, is_index=True) if column.name in index else column for column in columns]
        raw = raw_texts(columns, stated) if raw_texts else {}
        free = [column for column in columns if column.name not in (fixed or ())]
        learned, left_out = learn_kinds(free, labels, stated | dict.fromkeys(raw, Text.name), plain=bool(raw_texts))
        if not (learned := learned | dict(fixed or {})):
            reasons = "; ".join(f"{name!r} is {reason}" for name, reason in left_out.items())
            raise InputError(f"No column can serve as a feature{': ' if reasons else ''}{reasons}.")
        learned |= {
            name: RawText(kind.encoder, raw[name])
            for name, kind in learned.items()
            if name in raw and isinstance(kind, Text)
        }
        has_items = field is not None and any(isinstance(kind, Items) for kind in learned.values())
        in_field = {column.name: column for column in _columns(as_table(field), given)} if has_items else {}
        learned = with_encoders(learned, encoder, columns, in_field)
        library = nw.get_native_namespace(table).__name__ if framed else None
        categorical = tuple(column.name for column in columns if column.categorical and column.name in learned)
        notes = [note for column in columns if column.name in learned for note in learned[column.name].notes(column)]
        return cls(given, library, tuple(learned), tuple(learned.values()), left_out, categorical, tuple(notes))

    @property
    def n_given(self) -> int:
        """The number of the input's columns."""
        first: Any = self.kinds[0]
        return first.encoder.n_columns if isinstance(first, SparseRows) else len(self.given)

    @property
    def categories(self) -> tuple[tuple[Any, ...] | None, ...]:
        """For each name, its categories; None for a column of numbers."""
        return tuple(kind.categories for kind in self.kinds)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each column's values are."""
        ends = accumulate((kind.width for kind in self.kinds), initial=0)
        return dict(zip(self.names, starmap(slice, pairwise(ends)), strict=True))

    @cached_property
    def vectors(self) -> dict[str, slice]:
        """For each column of texts or images, where its vector is. The item's key stands just before that."""
        spans = zip(self.kinds, self.spans.items(), strict=True)
        return {name: slice(span.start + 1, span.stop) for kind, (name, span) in spans if isinstance(kind, Items)}

    @cached_property
    def guesses(self) -> tuple[str, ...]:
        """The columns of guesses."""
        return tuple(name for name, kind in zip(self.names, self.kinds, strict=True) if isinstance(kind, Guess))

    @cached_property
    def optional(self) -> tuple[str, ...]:
        """Those, and the columns of their confidence. They are no features, and any rows may lack them."""
        pairs = zip(self.names, self.kinds, strict=True)
        return tuple(name for name, kind in pairs if isinstance(kind, Guess | Confidence))

    @property
    def is_feature(self) -> Array:
        """For each value."""
        return ~np.isin(np.arange(self.width), [self.spans[name].start for name in self.optional])

    @property
    def item_names(self) -> tuple[str, ...]:
        """The columns of texts and of images."""
        return tuple(name for name in self.vectors if not isinstance(self.kind_of(name), SparseRows))

    @property
    def item_noun(self) -> str | None:
        """What the rows are called, texts or images, if one column of those is the only feature."""
        is_alone = len(self.names) - len(self.optional) == 1 == len(self.item_names)
        return f"{self.kinds[0].name.removeprefix('raw-')}s" if is_alone else None

    @property
    def encoders(self) -> dict[str, str]:
        """What encodes each of them, in words."""
        return {name: str(self.kind_of(name).encoder) for name in self.item_names}

    @property
    def firsts(self) -> Array:
        """The position of each column's first value, which for most is the only one."""
        return np.array([span.start for span in self.spans.values()])

    @property
    def width(self) -> int:
        return self.spans[self.names[-1]].stop

    @property
    def is_text(self) -> Array:
        """For each value, whether it is a code and no number."""
        is_text = np.zeros(self.width, bool)
        is_text[self.firsts] = [categories is not None for categories in self.categories]
        return is_text

    @property
    def is_list(self) -> bool:
        return isinstance(first := self.kinds[0], RawText) and first.as_list

    def with_keys(self, used: Array) -> Array:
        """These positions, and those of the keys whose vectors are among them."""
        keys = [vector.start - 1 for vector in self.vectors.values() if np.isin(np.r_[vector], used).any()]
        return np.union1d(used, keys).astype(np.intp)

    def without_vectors(self, values: Array) -> Array:
        """Enough to tell rows apart, and the same on any processor."""
        return np.delete(values, np.r_[tuple(self.vectors.values())], axis=1) if self.vectors else values

    def kind_of(self, name: str) -> Any:
        return self.kinds[self.names.index(name)]

    def names_of(self, mask: Array) -> tuple[str, ...]:
        """The columns whose first values are under this mask."""
        return tuple(self.names[j] for j in np.flatnonzero(mask[self.firsts]))

    def pin(self, values: Array) -> None:
        """Read the texts and images of these rows as just these values from now on."""
        for name in self.vectors:
            self.kind_of(name).pin(values[:, self.spans[name]])

    def with_copy(self, folder: Any) -> "Columns":
        """With this copy of their pretrained encoder. There may be a copy for "text" and one for "image"."""
        return replace(self, kinds=tuple(with_copies(dict(zip(self.names, self.kinds, strict=True)), folder).values()))

    def keep_texts(self, held: Iterable[Array]) -> None:
        """Hold the raw texts of just the rows of these matrices of values."""
        raw = {name: kind for name in self.vectors if isinstance(kind := self.kind_of(name), RawText)}
        matrices = list(held) if raw else []
        for name, kind in raw.items():
            kind.keep(key for values in matrices for key in values[:, self.spans[name].start])

    def unreadable(self, values: Array) -> Array:
        """The mask of the rows with an image or a text that cannot be read."""
        return self.why_unreadable(values) != ""

    def why_unreadable(self, values: Array) -> Array:
        """The reason for each of those rows, and an empty one for the others."""
        reasons = np.full(len(values), "", object)
        for name, vector in self.vectors.items():
            reasons[values[:, vector.start - 1] == UNKNOWN] = self.kind_of(name).unreadable
        return reasons

    def in_parts(self, X: Any) -> Iterator[Any]:
        """`X` whole or, where its values would take far more memory than it does, in runs of rows."""
        if not (self.vectors or self.optional or is_sparse(X)):
            yield X
            return
        table, step = as_table(X), max(1, (_PART_VALUES if self.vectors else _REUSED_VALUES) // self.width)
        yield from (table[start : start + step] for start in range(0, table.shape[0], step))

    def read(self, X: Any, reader: str = "FieldClassifier") -> Array:
        """The feature columns of `X`. A frame's are matched by name, and an array's by position."""
        values = self._by_cell(X)
        values = self._by_column(as_table(X), reader) if values is None else values
        extremes = (extreme.reduce(values, None, initial=0) for extreme in (np.fmin, np.fmax))
        return np.where(abs(values) > _INFINITE, np.nan, values) if max(map(abs, extremes)) > _INFINITE else values

    def _by_cell(self, X: Any) -> Array | None:
        """The values of a few rows, if each cell speaks for itself."""
        X, (readers, most_rows) = X.to_native() if isinstance(X, nw.DataFrame) else X, self._cell_readers
        cells = is_short(X, most_rows) and cells_by_column(X, self.names, self.given, by_name=bool(self.library))
        if not cells or None in (values := [*chain(*map(map, readers, cells))]):
            return None
        return np.array(values, np.float64).reshape(len(cells), -1).T.copy()

    @cached_property
    def _cell_readers(self) -> tuple[Sequence[Callable[[Any], float | None]], int]:
        """One for each column, and the number of rows up to which they are the quicker way."""
        readers = [kind.value for kind in self.kinds if isinstance(kind, Number | Category)]
        most_rows = _FEW_MIXED_ROWS if Category in map(type, self.kinds) else _FEW_ROWS
        return readers, most_rows if len(readers) == len(self.kinds) and not self.optional else 0

    def _by_column(self, table: Any, reader: str) -> Array:
        if not (isinstance(table, nw.DataFrame) and self.library) and table.shape[1] != self.n_given:
            raise InputError(
                f"X has {table.shape[1]} features, but {reader} is expecting {self.n_given} features as input."
            )
        if isinstance(rows := self.kind_of(self.names[0]), SparseRows):
            return rows.read_matrix(table.to_numpy() if isinstance(table, nw.DataFrame) else table)
        table = self._select(table.toarray() if is_sparse(table) else table)
        values = _all_numbers(table) if set(map(type, self.kinds)) == {Number} else None
        if values is not None:
            return values
        columns = zip(self.kinds, _columns(table, self.names), strict=True)
        return _side_by_side([kind.read(column) for kind, column in columns])

    def items(self, X: Any, row: int) -> dict[str, str | Picture]:
        """One row's texts, and its images as paths or bytes, by column. Missing ones are left out."""
        table = self._select(as_table(X)[row : row + 1])
        cells = {column.name: column.first_cells(1) for column in _columns(table, self.names)}
        items = {name: self.kind_of(name).item(cell) for name in self.item_names for cell in cells[name]}
        return {name: item for name, item in items.items() if item is not None}

    def write(self, values: Array, blank: Collection[str] = ()) -> Any:
        """The reverse of `read`: these values in the kind of table that was given. An unknown category is missing.

        The left-out columns that are named in `blank` take their places again, with nothing in them.
        """
        if self.is_list:
            return self.kind_of(self.names[0]).spelled(values[:, 0])
        columns = dict.fromkeys(blank, np.full(len(values), np.nan))
        for name, categories, cells in zip(self.names, self.categories, values.T[self.firsts], strict=True):
            if name in self.vectors:
                categories, cells = tuple(self.kind_of(name).spelled(cells)), np.arange(len(cells))
            columns[name] = cells if categories is None else self._spelled(name, categories, cells)
        ordered = {name: columns[name] for name in self.given if name in columns}
        if self.library is None:
            return np.column_stack(list(ordered.values()))
        return nw.from_dict(ordered, backend=self._backend).to_native()

    @property
    def _backend(self) -> Any:
        return nw.Implementation.from_string(str(self.library))

    def _spelled(self, name: str, categories: tuple[Any, ...], codes: Array) -> Any:
        """Rows are picked from a column of every category, so that its type does not depend on which rows they are."""
        positions = np.where(codes >= 0, codes, len(categories)).astype(np.intp)
        if self.library is None:
            return np.array([*categories, np.nan], dtype=object)[positions]
        backend = self._backend
        every = nw.new_series(name, [*categories, np.nan if backend.is_pandas_like() else None], backend=backend)
        if name in self.categorical and not backend.is_pyarrow():
            every = every.cast(nw.Categorical)
        return nw.maybe_reset_index(every[positions]).to_native()

    def _select(self, table: Any) -> Any:
        present = _names(table) if isinstance(table, nw.DataFrame) and self.library else self.given
        if present == self.names:
            return table
        if absent := [name for name in self.optional if name not in present]:
            table = table.with_columns(**{name: nw.lit(np.nan) for name in absent})
            present = _names(table)
        position = {name: j for j, name in enumerate(present)}
        if missing := [name for name in self.names if name not in position]:
            more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
            raise InputError(f"These rows lack the labelled rows' column {', '.join(map(repr, missing[:5]))}{more}.")
        return table[:, [position[name] for name in self.names]]


def as_table(X: Any) -> Any:
    """`X` as a narwhals frame or a two-dimensional array, dense or sparse, with at least one row.

    A plain list of texts or images is one column.
    """
    plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"
    if plain:
        return X
    if isinstance(X, str | bytes | os.PathLike):
        raise InputError("X is a single text or path. Give a list of them, even if it has only one.")
    first = X[0] if isinstance(X, list | tuple) and X else ()
    if (isinstance(X, np.ndarray) and X.ndim > 2) or (hasattr(first, "__array_interface__") and np.ndim(first) > 1):
        raise InputError("X's rows have several dimensions. Flatten each, or give images as paths or as files' bytes.")
    try:
        table = nw.from_native(plain_table(X), pass_through=True)
    except nw.exceptions.DuplicateError as error:
        twice = Counter(X.column_names if hasattr(X, "column_names") else X.columns).most_common(1)[0][0]
        raise InputError(f"Several columns are called {twice!r}. Give each a name of its own.") from error
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if isinstance(X, list | tuple | np.ma.MaskedArray):
        table = as_cells(X) if len(X) else np.empty((0, 1))
    if not isinstance(table, nw.DataFrame) and len(getattr(table, "shape", ())) == 1:
        cells = as_cells(table)
        is_column = cells.dtype.kind in "OSU" and (
            any(isinstance(cell, _ITEM) for cell in cells) or all(map(is_missing, cells))
        )
        table = cells[:, None] if is_column else table
    if not isinstance(table, nw.DataFrame):
        from sklearn.utils.validation import check_array  # reading a file should not cost this import

        table = check_array(table, "csr", dtype=None, ensure_all_finite=False, ensure_min_samples=0)
    if not table.shape[0]:
        raise InputError("There are no rows: found 0 sample(s), while a minimum of 1 is required.")
    return table


def _side_by_side(columns: list[Array]) -> Array:
    """A few rows at a time, so that turning them stays within the cache."""
    values = np.empty((len(columns[0]), sum(each.shape[1] if each.ndim > 1 else 1 for each in columns)))

    def turn(rows: slice) -> None:
        values[rows] = np.vstack([each[rows].T for each in columns]).T

    map_blocks(turn, len(values), _TURNED_ROWS)
    return values


def columns_of(X: Any) -> dict[str, Column]:
    table = as_table(X)
    if is_sparse(table):
        raise InputError("Guesses and descriptions need a frame or a dense array, and X is a sparse matrix.")
    return {column.name: column for column in _columns(table, _names(table))}


def _stated(kinds: Any, given: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(kinds, Mapping | None):
        raise InputError("`kinds` must map columns to their kinds, as in {'postcode': 'category'}.")
    stated = {str(name): kind for name, kind in (kinds or {}).items()}
    if absent := [name for name in stated if name not in given]:
        raise InputError(f"`kinds` names the column {absent[0]!r}, which these rows lack.")
    return stated


def _names(table: Any) -> tuple[str, ...]:
    if not isinstance(table, nw.DataFrame):
        return tuple(f"x{j}" for j in range(table.shape[1]))
    names = tuple(map(str, table.columns))
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"Several columns are called {twice!r}. Give each a name of its own.")
    return names


def _columns(table: Any, names: tuple[str, ...], rows: Array | None = None) -> list[Column]:
    pairs = zip(names, table.iter_columns() if isinstance(table, nw.DataFrame) else table.T, strict=True)
    return [Column(name, column_cells(cells), rows, _is_categorical(cells)) for name, cells in pairs]


def _is_categorical(column: Any) -> bool:
    return isinstance(column, nw.Series) and column.dtype in (nw.Categorical, nw.Enum)


def _all_numbers(table: Any) -> Array | None:
    """The whole table in one step, if every column has a numeric type."""
    if isinstance(table, nw.DataFrame):
        if not all(dtype.is_numeric() for dtype in table.schema.dtypes()):
            return None
        is_arrow = table.implementation.is_pyarrow()  # its columns are far quicker to stack than to interleave
        table = np.stack([cells.to_numpy() for cells in table.to_native()]).T if is_arrow else table.to_numpy()
    return np.asarray(table, dtype=np.float64) if table.dtype.kind in "biuf" else None
