"""Rows of a file that remember where they came from, so that a message can point at a cell."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import as_number, distinct_cells, typed_numbers
from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.notation import TEXT_TYPES, Notation, parse_numbers
from fieldwise.tables.names import NO_HEADER, is_number, listed, match_name, name_key
from fieldwise.tables.writing import unguard

_SPACES = " \t\n\u00a0"


@dataclass(frozen=True)
class Table:
    """Some rows of a file. Every method matches a column's name loosely."""

    source: str
    cells: pa.Table
    """Text as it was typed, or Parquet's own types."""
    rows: Array
    """Each row's number in the file's table, from 1. The header and blank lines do not count."""
    lines: Array
    """Each row's line as an editor or a spreadsheet shows it."""
    notation: Notation
    unfinished: bool = False
    """Whether the file ends in the last row, with no line end."""
    typed: pa.Table | None = None
    """Where each cell has its own type, as in a workbook: the cells that are numbers. Their text is only for show."""
    index: tuple[str, ...] = ()
    """The columns that were a frame's index."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return self.cells.column_names

    def find(self, name: str) -> str | None:
        """The file's own spelling of a column's name, or None if there is no such column."""
        exact = self.cells.schema.get_field_index(name) >= 0
        return name if exact else match_name(name, self._names_by_key.get(name_key(name), []))

    def require(self, name: str) -> str:
        """Like `find`, but a missing column is an error."""
        found = self.find(name)
        if found is None:
            raise InputError(
                f"{self.source} has no column {name!r}. Its columns are {listed(self.names)}.{self.header_doubt}"
            )
        return found

    @property
    def header_doubt(self) -> str:
        """A sentence for a message, if the names look like a row: some are numbers, or recur in their columns."""
        head = self.take(np.arange(min(len(self), 200)))
        rowlike = any(is_number(name) or name in head.text(name).to_pylist() for name in self.names[:50])
        return f" {NO_HEADER}" if rowlike else ""

    def is_plain(self, name: str) -> bool:
        """Whether a column's cells are numbers, times or text. Parquet may also hold lists and bytes."""
        kind = self.cells.schema.field(self.require(name)).type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        is_bytes = pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
        return not (is_bytes or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType))

    def where(self, position: int) -> str:
        return f"{self.source}, line {self.lines[position]}"

    def is_empty(self, filler: str = "") -> Array:
        """The mask of the rows that hold nothing but missing values, spaces and the characters in `filler`."""
        empty = np.ones(len(self), bool)
        for cells in self.cells.columns:
            if not empty.any():
                break
            is_text = cells.type in TEXT_TYPES
            blank = pc.equal(pc.utf8_trim(cells, _SPACES + filler), "") if is_text else cells.is_null(nan_is_null=True)
            empty &= blank.fill_null(True).to_numpy()
        return empty

    def take(self, rows: Array) -> "Table":
        """The rows at these positions, or where this mask is true."""
        positions = np.flatnonzero(rows) if rows.dtype == bool else rows
        cells, typed = self.cells.take(positions), None if self.typed is None else self.typed.take(positions)
        return replace(self, cells=cells, typed=typed, rows=self.rows[positions], lines=self.lines[positions])

    def text(self, name: str) -> pa.Array:
        """A column as typed, but for spaces around it. Blank cells are null."""
        cells = self._column(name)
        if pa.types.is_duration(cells.type):
            cells = pa.array(typed_numbers(cells))
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        if not self.is_plain(name):
            cells = pa.array(map(cell_text, cells.to_pylist()), pa.string())
        texts = unguard(pc.utf8_trim_whitespace(cells.cast(pa.string())))
        return pc.if_else(pc.equal(texts, ""), None, texts)

    def numbers(self, name: str, advice: str = "Mend that cell, or empty it.") -> Array:
        """A column of numbers, with NaN for missing values. Any other text in it is an error that says where."""
        return self.column(name).numbers(advice)

    def try_numbers(self, name: str) -> tuple[Array, Array]:
        """A column as numbers with NaN for the rest, and the mask of the cells that are neither number nor missing."""
        return self.column(name).parsed

    def column(self, name: str) -> Column:
        name, cells = self.require(name), self._column(name)
        categorical = pa.types.is_dictionary(cells.type)
        return _FileColumn(name, cells, self.rows, categorical, self.notation, name in self.index, table=self)

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.names:
            spellings.setdefault(name_key(name), []).append(name)
        return spellings

    def _column(self, name: str) -> pa.Array:
        cells = self.cells.column(self.require(name))
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()  # which would copy even one


@dataclass(frozen=True)
class _FileColumn(Column):
    """Its different cells are text, and its errors say where the cell is."""

    table: Table = field(kw_only=True)
    category_option: ClassVar[str] = "--category {!r}"
    groups_option: ClassVar[str] = "--groups"

    @property
    def folder(self) -> Path:
        return Path(self.table.source).parent

    @cached_property
    def parsed(self) -> tuple[Array, Array]:
        if self.table.typed is None:
            return super().parsed
        typed = self.table.typed[self.name].combine_chunks()
        numbers, unread = parse_numbers(pc.if_else(typed.is_null(), self.cells, None), self.name, self.table.notation)
        return np.fmax(numbers, typed.to_numpy(zero_copy_only=False)), unread

    @cached_property
    def distinct(self) -> tuple[list[str | None], Array]:
        return distinct_cells(self.table.text(self.name))

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.table.where(row)}: column {self.name!r} {problem}")


def join(chunks: Sequence[Table]) -> Table:
    """Chunks of one file as one table."""
    try:
        cells = pa.concat_tables([chunk.cells for chunk in chunks], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The files beside {chunks[0].source} differ in the types of their columns.") from error
    rows, lines = np.concatenate([chunk.rows for chunk in chunks]), np.concatenate([chunk.lines for chunk in chunks])
    numbers = [chunk.typed for chunk in chunks if chunk.typed is not None]
    typed = pa.concat_tables(numbers, promote_options="default") if numbers else None
    return replace(chunks[0], cells=cells, typed=typed, rows=rows, lines=lines)


def typed_table(source: str, names: list[str], columns: Sequence[Sequence[Any]], lines: Array) -> Table:
    """Columns in which each cell has its own type. Only those that are text show a decimal mark."""
    cells = pa.table([pa.array(map(cell_text, column), pa.string()) for column in columns], names)
    numbers = [[None if isinstance(cell, str) else as_number(cell) for cell in column] for column in columns]
    typed = pa.table([pa.array(column, pa.float64(), from_pandas=True) for column in numbers], names)
    fractions = (pc.not_equal(pc.floor(column), column).fill_null(False) for column in typed.columns)
    texts = [pc.if_else(fraction, None, column) for fraction, column in zip(fractions, cells.columns, strict=True)]
    return Table(source, cells, lines, lines, Notation(pa.table(texts, names)), typed=typed)


def cell_text(cell: Any) -> str | None:
    if cell is None or cell == "":
        return None
    if isinstance(cell, bytes):  # as older writers of Parquet store text
        return cell.decode(errors="backslashreplace")
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def text_cells(rows: Sequence[Sequence[str]], names: Sequence[str]) -> pa.Table:
    """Rows of equal length as columns of text."""
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table([pa.array([cell or None for cell in cells], pa.string()) for cells in columns], names=list(names))
