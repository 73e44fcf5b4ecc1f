"""The field as a file that may be too large to hold: read in chunks, and sampled on the way."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import islice, takewhile
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.kernels.compiled import map_in_order
from fieldwise.errors import InputError
from fieldwise.features.columns import Columns
from fieldwise.features.kinds.category import UNKNOWN
from fieldwise.features.kinds.number import Number
from fieldwise.jobs.options import Options
from fieldwise.jobs.rows.fingerprints import Span, column_tag, row_hashes
from fieldwise.jobs.rows.repeats import Repeats
from fieldwise.jobs.table.details import NO_DETAILS, Details
from fieldwise.tables.features import read_features
from fieldwise.tables.formats.image_folders import is_image_folder
from fieldwise.tables.labelled import LabelledTable, sorted_by_class, typed_labels
from fieldwise.tables.names import listed, name_key
from fieldwise.tables.reading import is_parquet, read_chunks
from fieldwise.tables.spool import Spool
from fieldwise.tables.table import Table, join
from fieldwise.tables.text import Source, is_pipe

Result = TypeVar("Result")

SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 8_000_000
_MOST_HELD = 3  # samples' worth of rows, before those whose keys have been outdone are let go
_MOST_PARTS = 32  # each holds on to far more memory than its few rows need


@dataclass(frozen=True)
class FieldRows:
    """Some field rows, both as typed and as a model takes them."""

    table: Table
    features: pa.Table
    groups: str | None = None
    numbers: Sequence[str] = ()
    """The features whose text is of no further use."""

    def __len__(self) -> int:
        return len(self.table)

    @property
    def inputs(self) -> pa.Table:
        """The features and, if the file has it, the column that names each row's source."""
        if self.groups is None or not self.table.find(self.groups) or self.groups in self.features.column_names:
            return self.features
        return self.features.append_column(self.groups, self.table.text(self.groups))

    def take(self, positions: Array) -> "FieldRows":
        return replace(self, table=self.table.take(positions), features=self.features.take(positions))

    def numbered(self, rows: Sequence[int] | Array) -> "FieldRows":
        """Those with these numbers in the file."""
        return self.take(np.searchsorted(self.table.rows, rows))

    @staticmethod
    def union(parts: Sequence["FieldRows"]) -> "FieldRows":
        """Every row of these parts once, in the file's order."""
        alike = all(part.table.cells.schema == parts[0].table.cells.schema for part in parts)
        table = join([part.table if alike else part._with_numbers() for part in parts])
        whole = replace(parts[0], table=table, features=pa.concat_tables([part.features for part in parts]))
        return whole.take(np.unique(whole.table.rows, return_index=True)[1])

    def _with_numbers(self) -> Table:
        """The table with numbers in place of their text, as some chunks of a file have them already."""
        if self.table.typed is not None:
            return self.table
        cells = dict(zip(self.table.names, self.table.cells.columns, strict=True))
        cells |= {self.table.require(name): self.features[name] for name in self.numbers}
        return replace(self.table, cells=pa.table(cells))


@dataclass(frozen=True)
class FieldFile:
    """Where the field rows are, and how to read them."""

    source: Source
    columns: Columns
    id: str | None = None
    label: str | None = None
    unlabelled: str | None = None
    encoding: str | None = None
    shared: bool = False
    """Whether this is the labelled rows' own file, in which the field is the rows without a label."""
    repeats: Repeats | None = None
    """The rows that the model has learned from, whose copies here cannot score it."""
    scored: bool = True
    """False for images whose subfolders are no classes, but days or cameras."""
    groups: str | None = None
    shortlisted: int = 0
    """How many rows of each kind that is worth asking about to keep while deciding."""
    details: Details = NO_DETAILS
    spool: Spool | None = None
    """The file's chunks, if they are being read already."""

    @classmethod
    def of(cls, source: Source, columns: Columns, options: Options, repeats: Repeats, classes: Array) -> "FieldFile":
        scored = not is_image_folder(source) or sorted_by_class(Path(source), classes.tolist())
        named = options.id, options.label, options.unlabelled, options.encoding
        return cls(source, columns, *named, repeats=repeats, scored=scored, groups=options.groups)

    @cached_property
    def tag(self) -> str:
        return column_tag(self.columns)

    def chunks(self) -> Iterator[Table]:
        names, numbers = self.columns.names, self._numbers
        chunks = read_chunks(self.source, expect=names, label=self.label, encoding=self.encoding, numbers=numbers)
        return map(self.select, self.spool or chunks)

    def map(self, work: Callable[[FieldRows], Result]) -> Iterator[Result]:
        """`work` for each chunk's rows, in order.

        After the first, several are worked on at once. But a pipe's rows must not wait for the next, and an encoder has
        threads of its own.
        """
        chunks, in_turn = filter(len, self.chunks()), is_pipe(self.source) or self.columns.vectors
        yield from map(work, map(self.read, chunks if in_turn else islice(chunks, 1)))
        yield from map_in_order(lambda chunk: work(self.read(chunk)), chunks)

    @cached_property
    def _numbers(self) -> list[str]:
        kinds = {name: kind.name for name, kind in zip(self.columns.names, self.columns.kinds, strict=True)}
        return _only_numbers(kinds, [self.id, self.label, self.groups])

    def select(self, chunk: Table) -> Table:
        """The field rows of a chunk of the file."""
        if self.id is not None:
            chunk.require(self.id)
        return chunk.take(~self.labels(chunk).astype(bool)) if self.shared else chunk

    def read(self, table: Table) -> FieldRows:
        return FieldRows(table, read_features(table, self.columns), self.groups, self._numbers)

    def has_labels(self, table: Table) -> bool:
        return self.label is not None and self.scored and table.find(self.label) is not None

    def labels(self, table: Table) -> Array:
        """The labels that came with these rows, or None. They only ever score a run."""
        if self.label is None or not self.has_labels(table):
            return np.full(len(table), None)
        return typed_labels(table, self.label, self.unlabelled)

    def copies(self, features: pa.Table, labels: Array) -> Array:
        """The mask of the rows that came with a label, but repeat one that the model has learned from."""
        known = labels.astype(bool)
        return known & self.repeats.among(features) if self.repeats and known.any() else np.zeros(len(known), bool)

    def strange_columns(self, features: pa.Table) -> set[str]:
        """The columns in which these rows have categories, but none that a labelled row has."""
        if not self.columns.is_text.any():
            return set()
        values = self.columns.read(features.take(np.arange(0, len(features), 1 + len(features) // SAMPLE_ROWS)))
        strange = (values == UNKNOWN).any(axis=0) & ~(values >= 0).any(axis=0) & self.columns.is_text
        return set(self.columns.names_of(strange)) - {*self.columns.vectors, *self.columns.optional}


def read_ahead(spool: Spool, source: Path, labelled: LabelledTable, options: Options) -> Spool | None:
    """Start on the field's file while the model is still being fitted."""
    if not source.is_file():
        return None
    numbers = _only_numbers(labelled.kinds, [options.id, labelled.label, options.groups])
    names = labelled.features.column_names
    read = partial(read_chunks, source, expect=names, label=labelled.label, encoding=options.encoding, numbers=numbers)
    spool.fill(read, on_disk=not is_parquet(source))
    return spool


def _only_numbers(kinds: Mapping[str, str], roles: Sequence[str | None]) -> list[str]:
    """The columns of numbers that have no other role, in which their text would count."""
    taken = {name_key(name) for name in roles if name}
    return [name for name, kind in kinds.items() if kind == Number.name and name_key(name) not in taken]


def strange_notes(columns: set[str]) -> list[str]:
    advice = "Check their spelling and encoding (--encoding), or leave the column out (--ignore)."
    found = f"No category of {listed(sorted(columns))} in the field is one that the labelled rows have."
    return [f"{found} {advice}"] if columns else []


@dataclass(frozen=True)
class Survey:
    """What one pass over the field keeps."""

    field: FieldFile
    size: int
    whole: Span
    sample: FieldRows
    """A uniform sample in the file's order. It depends on the seed and on the rows, not on the format or chunks."""
    wanted: FieldRows

    @cached_property
    def span(self) -> Callable[[int, int], Span]:
        """Any run of rows but the whole field takes another pass, which many rounds of an audit may share."""
        return cache(self._span)

    def _span(self, first: int, last: int) -> Span:
        if first <= self.whole.first and last >= self.whole.last:
            return self.whole
        total = 0
        for chunk in takewhile(lambda chunk: chunk.rows[0] <= last, filter(len, self.field.chunks())):
            if (inside := (chunk.rows >= first) & (chunk.rows <= last)).any():
                total += int(row_hashes(self.field.read(chunk.take(inside)).features).sum())
        return Span.of(first, last, self.field.tag, total)


def survey_field(field: FieldFile, seed: int, is_wanted: Callable[[FieldRows, Array], Array]) -> Survey:
    """Give every row a random key, and keep the rows with the lowest keys and those that are wanted.

    `is_wanted` gets each chunk and its rows' hashes.
    """
    most = min(SAMPLE_ROWS, max(1000, _SAMPLE_CELLS // field.columns.width))
    rng, lowest, bar = np.random.default_rng(seed), np.empty(0), 1.0
    parts: list[tuple[FieldRows, Array]] = []
    wanted: list[FieldRows] = []
    size = first = last = total = 0
    for chunk, hashes in field.map(lambda rows: (rows, row_hashes(rows.features))):
        first, last = first or int(chunk.table.rows[0]), int(chunk.table.rows[-1])
        size, total, keys = size + len(chunk), total + int(hashes.sum()), rng.random(len(chunk))
        if len(lowest := np.r_[lowest, keys[keys <= bar]]) > most:
            lowest = np.partition(lowest, most - 1)[:most]
            bar = lowest[-1]
        parts.append(_up_to(bar, chunk, keys))
        if (named := is_wanted(chunk, hashes)).any():
            wanted.append(chunk.take(np.flatnonzero(named)))
        if sum(len(rows) for rows, _ in parts) > _MOST_HELD * most or len(parts) > _MOST_PARTS:
            parts = [_joined_up_to(bar, parts)]
    if not size:
        raise InputError(f"Every row of {field.source} has a label, so there is no field. Name a FIELD file too.")
    sample, _ = _joined_up_to(bar, parts)
    found = FieldRows.union(wanted) if wanted else sample.take(np.arange(0))
    return Survey(field, size, Span.of(first, last, field.tag, total), sample, found)


def _up_to(bar: float, rows: FieldRows, keys: Array) -> tuple[FieldRows, Array]:
    return rows.take(np.flatnonzero(keys <= bar)), keys[keys <= bar]


def _joined_up_to(bar: float, parts: list[tuple[FieldRows, Array]]) -> tuple[FieldRows, Array]:
    rows, keys = zip(*(_up_to(bar, *part) for part in parts), strict=True)
    return FieldRows.union(rows), np.concatenate(keys)
