"""The sheet of rows to label, and the answers that come back on it.

A sheet carries all that its answers need: each row's number, id and fingerprint, and for an audit row its chance, its
round and the rows that it was drawn from. So it may be sorted, cut down, rounded or saved again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.answers import Entry
from fieldwise.answers.entries import signed, votes_text
from fieldwise.answers.history import OWNER
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import category_key
from fieldwise.errors import InputError
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.rows.field import FieldFile, FieldRows
from fieldwise.jobs.rows.fingerprints import fingerprint, row_hashes
from fieldwise.tables.labelled import refuse_doubtful, typed_labels
from fieldwise.tables.names import UNNAMED, listed, name_key
from fieldwise.tables.reading import read_table
from fieldwise.tables.table import Table
from fieldwise.tables.text import Source

_OWN = ("row", "why", "chance", "round", "fingerprint", "drawn from", "answered by", "all answers")
_RESERVED = {name_key(prefix + role) for role in _OWN for prefix in ("", "fieldwise ")}


def sheet_columns(entries: Sequence[Entry], rows: FieldRows, field: FieldFile, hidden: Iterable[str]) -> dict[str, Any]:
    """The columns of a sheet with these entries. `rows` must hold their field rows, in the file's order."""
    chosen = rows.numbered([entry.row for entry in entries])
    table, features = chosen.table, chosen.features
    own, label = _own_names(field), str(field.label)
    columns: dict[str, Any] = {own["row"]: table.rows}
    if field.id is not None:
        columns[table.require(field.id)] = table.text(field.id)
    columns[label] = [entry.label for entry in entries]
    columns[own["why"]] = ["asked" if entry.probability is None else "audit" for entry in entries]
    columns[own["chance"]] = [entry.probability and f"{entry.probability:.6g}" for entry in entries]
    columns[own["round"]] = [entry.round or None for entry in entries]
    if any(entry.votes for entry in entries):
        columns[own["all answers"]] = list(map(votes_text, entries))
    elif all(entry.label is None for entry in entries):
        columns[own["answered by"]] = [None] * len(entries)
    # Numbers are written as they were read, since the field's decimal mark need not suit this file's separator.
    numbers = {table.find(name): features[name] for name in features.column_names if features[name].type == "double"}
    for name in shown_columns(rows, field, hidden):
        columns[_echo_name(name)] = numbers[name].to_numpy() if name in numbers else table.text(name)
    hashes = zip(entries, row_hashes(features).tolist(), strict=True)
    columns[own["fingerprint"]] = [fingerprint(field.tag, entry.row, row_hash) for entry, row_hash in hashes]
    columns[own["drawn from"]] = [entry.probability and entry.frame for entry in entries]
    return columns


def hidden_columns(options: RunOptions, labelled: Table, field: Table) -> list[str]:
    """Those that stay off the sheet. A name that fits no column is refused, as a slip would give a column away."""
    for name in filter(None, [*options.ignore, options.groups]):
        if not field.find(name):
            labelled.require(name)
    shown = {name_key(field.require(name)) for name in options.show}
    return [name for name in (*options.ignore, options.groups) if name and name_key(name) not in shown]


def shown_columns(rows: FieldRows, field: FieldFile, hidden: Iterable[str]) -> list[str]:
    """The field's columns that a person who labels may see, besides the id."""
    table, off = rows.table, set(map(name_key, hidden))
    features = (name for name in rows.features.column_names if name not in field.columns.optional)
    used, own = set(map(table.find, features)), map(table.find, filter(None, [field.label, field.id]))
    spare = {name for name in table.names if name_key(name) in off}
    spare |= {name for name in table.names if name.startswith(UNNAMED) and table.text(name).null_count == len(table)}
    left_off = (spare - used).union(own)
    return [name for name in table.names if name not in left_off and table.is_plain(name)]


@dataclass(frozen=True)
class Sheet:
    """The lines of an answers file that have a label."""

    table: Table
    labels: Array
    field: FieldFile

    @classmethod
    def read(cls, source: Source, field: FieldFile) -> "Sheet":
        expect = [_own_names(field)["row"], *filter(None, [field.id]), *field.columns.names]
        table = read_table(source, expect=expect, label=field.label, encoding=field.encoding)
        typed = typed_labels(table, str(field.label), field.unlabelled)
        return cls(table.take(typed.astype(bool)), typed[typed.astype(bool)], field)

    def __len__(self) -> int:
        return len(self.table)

    def checked(self, classes: Iterable[str]) -> "Sheet":
        """Refuse a sheet that names no rows, or has a label that may mean none."""
        keys = [_own_names(self.field)["row"], *filter(None, [self.field.id])]
        if not (any(map(self.table.find, keys)) or self.own("row") or self.own("fingerprint")):
            raise InputError(
                f"{self.table.source} has no column {listed(keys, ' or ')}, so its answers belong to no row. "
                "Keep that column of to_label.csv."
            )
        if self.field.unlabelled != "":
            refuse_doubtful(self.table, self.labels, classes)
        return self

    def own(self, role: str) -> str:
        """The sheet's name for one of our columns, or an empty text if it has none."""
        name = _own_names(self.field)[role]
        is_users = self._is_copied and name_key(name) in map(name_key, self.field.columns.names)
        return self.table.find(f"fieldwise {role}") or (not is_users and self.table.find(name)) or ""

    def echo(self, feature: str) -> str | None:
        """The sheet's name for one of the field's columns."""
        return self.table.find(feature if self._is_copied else _echo_name(feature))

    @cached_property
    def _is_copied(self) -> bool:
        """Lines that were copied from the field bring its columns under their own names, which may be ours too."""
        features, find = self.field.columns.names, self.table.find
        return all(map(find, features)) and not all(map(find, map(_echo_name, features))) and not find("drawn from")

    def texts(self, role: str) -> list[str | None]:
        return self.table.text(self.own(role)).to_pylist() if self.own(role) else [None] * len(self)

    def numbers(self, role: str) -> Array:
        return self.table.try_numbers(self.own(role))[0] if self.own(role) else np.full(len(self), np.nan)

    def ids(self) -> pa.Array:
        name = self.field.id
        return self.table.text(name) if name and self.table.find(name) else pa.nulls(len(self), pa.string())

    def entries(self, rows: Array) -> list[Entry]:
        """Its lines, whose rows now have these numbers."""
        moves = np.nan_to_num(rows - self.numbers("row"), posinf=0, neginf=0).astype(np.int64)
        rounds = np.nan_to_num(self.numbers("round"), posinf=0, neginf=0).clip(0, 1e6).astype(int) * bool(
            self.own("why")
        )
        probabilities = [each or None for each in np.nan_to_num(self._probabilities()).tolist()]
        columns = self.labels, probabilities, rounds.tolist(), self.texts("drawn from"), moves.tolist()
        return signed(list(map(Entry, rows.tolist(), *columns)), self._authors())

    def _authors(self) -> Sequence[str | None]:
        """A team's export is the owner's. On an older sheet, a column of our name may be one of the field's."""
        features = (name for name in self.field.columns.names if not self.table.find(_echo_name(name)))
        if name_key(self.own("answered by")) in map(name_key, features):
            return [None] * len(self)
        return [OWNER] * len(self) if self.own("all answers") else self.texts("answered by")

    def _probabilities(self) -> Array:
        """The inclusion probability of each line that is still marked as an audit's, and NaN for the others."""
        audit = np.array([category_key(why) == "audit" for why in self.texts("why")], bool) & bool(self.own("chance"))
        inclusion = np.where(audit, self.numbers("chance"), np.nan)
        if (wrong := audit & ~((inclusion > 0) & (inclusion <= 1))).any():
            raise InputError(
                f"{self.table.where(int(wrong.argmax()))}: an audit row's chance must be above 0 and at most 1. "
                "Restore it from to_label.csv, with all its decimals."
            )
        return inclusion


def _own_names(field: FieldFile) -> dict[str, str]:
    taken = {name_key(name) for name in (field.id, field.label) if name}
    return {role: f"fieldwise {role}" if name_key(role) in taken else role for role in _OWN}


def _echo_name(name: str) -> str:
    """A column named like one of ours gets a suffix, and so does one that is named like the result."""
    return f"{name} (field)" if name_key(name).replace("(field)", "") in _RESERVED else name
