"""The field as a file that may be too large to hold: read in chunks, and sampled on the way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.features.category import UNKNOWN
from fieldwise.features.columns import Columns
from fieldwise.field.repeats import Repeats
from fieldwise.jobs.details import NO_DETAILS, Details
from fieldwise.jobs.fingerprints import Span, column_tag, row_hashes
from fieldwise.jobs.options import Options
from fieldwise.tables.features import read_features
from fieldwise.tables.image_folders import is_image_folder
from fieldwise.tables.labelled import sorted_by_class, typed_labels
from fieldwise.tables.names import listed
from fieldwise.tables.reading import read_chunks
from fieldwise.tables.table import Table, join
from fieldwise.tables.text import Source

SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 8_000_000
_MOST_PARTS = 32  # each holds on to far more memory than its few rows need


@dataclass(frozen=True)
class FieldRows:
    """Some field rows, both as typed and as a model takes them."""

    table: Table
    features: pa.Table
    groups: str | None = None

    def __len__(self) -> int:
        return len(self.table)

    @property
    def inputs(self) -> pa.Table:
        """The features and, if the file has it, the column that names each row's source."""
        if self.groups is None or not self.table.find(self.groups) or self.groups in self.features.column_names:
            return self.features
        return self.features.append_column(self.groups, self.table.text(self.groups))

    def take(self, positions: Array) -> "FieldRows":
        return FieldRows(self.table.take(positions), self.features.take(positions), self.groups)

    def numbered(self, rows: Sequence[int] | Array) -> "FieldRows":
        """Those with these numbers in the file."""
        return self.take(np.searchsorted(self.table.rows, rows))

    @staticmethod
    def union(parts: Sequence["FieldRows"]) -> "FieldRows":
        """Every row of these parts once, in the file's order."""
        table, features = join([part.table for part in parts]), pa.concat_tables([part.features for part in parts])
        whole = FieldRows(table, features, parts[0].groups)
        return whole.take(np.unique(whole.table.rows, return_index=True)[1])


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

    @classmethod
    def of(cls, source: Source, columns: Columns, options: Options, repeats: Repeats, classes: Array) -> "FieldFile":
        scored = not is_image_folder(source) or sorted_by_class(Path(source), classes.tolist())
        named = options.id, options.label, options.unlabelled, options.encoding
        return cls(source, columns, *named, repeats=repeats, scored=scored, groups=options.groups)

    @cached_property
    def tag(self) -> str:
        return column_tag(self.columns)

    def chunks(self) -> Iterator[Table]:
        return map(
            self.select, read_chunks(self.source, expect=self.columns.names, label=self.label, encoding=self.encoding)
        )

    def select(self, chunk: Table) -> Table:
        """The field rows of a chunk of the file."""
        if self.id is not None:
            chunk.require(self.id)
        return chunk.take(~self.labels(chunk).astype(bool)) if self.shared else chunk

    def read(self, table: Table) -> FieldRows:
        return FieldRows(table, read_features(table, self.columns), self.groups)

    def labels(self, table: Table) -> Array:
        """The labels that came with these rows, or None. They only ever score a run."""
        if self.label is None or not self.scored or table.find(self.label) is None:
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
        return set(self.columns.names_of(strange)) - set(self.columns.vectors)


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
    rng, size, bar = np.random.default_rng(seed), 0, 1.0
    parts: list[FieldRows] = []
    wanted: list[FieldRows] = []
    keys, first, last, total = np.empty(0), 0, 0, 0
    for chunk in map(field.read, filter(len, field.chunks())):
        hashes, drawn = row_hashes(chunk.features), rng.random(len(chunk))
        first, last = first or int(chunk.table.rows[0]), int(chunk.table.rows[-1])
        size, total = size + len(chunk), total + int(hashes.sum())
        parts.append(chunk.take(np.flatnonzero(drawn < bar)))
        keys = np.r_[keys, drawn[drawn < bar]]
        if (named := is_wanted(chunk, hashes)).any():
            wanted.append(chunk.take(np.flatnonzero(named)))
        if len(keys) > 1.5 * most or len(parts) > _MOST_PARTS:
            parts, keys = _lowest(parts, keys, most)
            bar = keys.max() if len(keys) == most else bar
    if not size:
        raise InputError(f"Every row of {field.source} has a label, so there is no field. Name a FIELD file too.")
    (sample,), _ = _lowest(parts, keys, most)
    found = FieldRows.union(wanted) if wanted else sample.take(np.arange(0))
    return Survey(field, size, Span.of(first, last, field.tag, total), sample, found)


def _lowest(parts: list[FieldRows], keys: Array, most: int) -> tuple[list[FieldRows], Array]:
    kept = np.sort(np.argsort(keys)[:most])
    return [FieldRows.union(parts).take(kept)], keys[kept]
