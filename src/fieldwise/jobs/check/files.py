"""A held-out file and a field of scores: their score columns, their labels, and their other columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.adaptation.diagnosis import chance_change, column_changes, has_moved
from fieldwise.checking.check import Checked
from fieldwise.checking.scores import Scores
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import read_classes
from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.columns import Columns
from fieldwise.features.kinds.category import Category
from fieldwise.features.kinds.choice import learn_kinds
from fieldwise.features.kinds.number import Number
from fieldwise.frozen.training import FIELD_SAMPLE
from fieldwise.jobs.check.columns import decision_candidates, found_columns, given_columns, spread_lists
from fieldwise.jobs.decisions import decision_columns, label_codes
from fieldwise.jobs.options import CheckOptions
from fieldwise.tables import Table, read_table
from fieldwise.tables.labelled import merge_spellings, refuse_doubtful, respell, typed_labels
from fieldwise.tables.names import listed

_CATEGORIES = 50
_UNSCORED: dict[str, Any] = {"decision": "", "confidence": 0.0, "rejected": True, "reason": "it has no scores"}


@dataclass(frozen=True)
class ScoreFiles:
    options: CheckOptions
    held_out: Table
    labels: Array
    records: Table
    """Every row of the field file. The `field` is those that are not empty."""
    columns: dict[str, str | None]
    """Each score column's class. That of a single column may be left to the labels."""
    id: str | None
    notes: tuple[str, ...]

    @classmethod
    def read(cls, options: CheckOptions) -> "ScoreFiles":
        assert options.field is not None
        label, id, unlabelled = options.label, options.id, options.unlabelled
        table = spread_lists(read_table(options.labelled, label=label, encoding=options.encoding))
        typed = true_labels(table, label, unlabelled)
        table, typed = table.take(typed.astype(bool)), typed[typed.astype(bool)]
        if not len(table):
            raise InputError(f"{table.source}: no row has a label in column {label!r}. Held-out rows need theirs.")
        labels, merged = merge_spellings(typed)
        notes = tuple(f"Label {listed(others, ' and ')} taken as {name!r}." for name, others in merged.items())
        if options.score:
            columns = given_columns(table, options.score, read_classes(labels).tolist())
        else:
            roles = [name and table.find(name) for name in (label, id, options.decision, options.by)]
            columns = found_columns(table, [name for name in table.names if name not in roles], labels)
        if table.find(label) in columns:
            raise InputError(f"{label!r} is the label column, and cannot be a score too.")
        rows = spread_lists(read_table(options.field, expect=list(columns), label=label, encoding=options.encoding))
        return cls(options, table, labels, rows, columns, id and rows.require(id), notes)

    @cached_property
    def field(self) -> Table:
        empty = self.records.is_empty()
        return self.records.take(~empty) if empty.any() else self.records

    def output(self, checked: Checked) -> dict[str, Any]:
        """The columns of the file of decisions. An empty record keeps its place, and is rejected."""
        scored = ~self.records.is_empty()
        positions = np.where(scored, np.cumsum(scored) - 1, -1)
        decisions = {name: np.append(checked.decisions[name], cell)[positions] for name, cell in _UNSCORED.items()}
        return decision_columns(self.id, self.records.text(self.id) if self.id else self.records.rows, decisions)

    def scores(self) -> Scores:
        options, classes = self.options, None if None in self.columns.values() else list(self.columns.values())
        taken = [options.label, options.id, options.audit, options.by, *self.columns]
        names = sorted({*self.labels, *filter(None, self.columns.values())})
        others = decision_candidates(self.held_out, self.field, taken, names, options.decision)
        held_out, field = self._numbers(self.held_out), self._numbers(self.field)
        return Scores.read(held_out, self.labels, field, classes, options.threshold, others)

    def _numbers(self, table: Table) -> Array:
        advice = "Every row needs all its scores: mend the cell, or remove the row."
        scores = np.column_stack([table.numbers(name, advice) for name in self.columns])
        if np.isnan(scores).any():
            row, column = np.argwhere(np.isnan(scores))[0]
            raise InputError(f"{table.where(row)}: column {list(self.columns)[column]!r} has no score. {advice}")
        return scores

    def audit_labels(self, name: str) -> Array:
        typed = true_labels(self.field, name, self.options.unlabelled, set(self.labels))
        known = typed.astype(bool)
        if not known.any():
            raise InputError(f"{self.field.source}: column {name!r} has no labels. Fill it in for a random sample.")
        typed[known] = respell(typed[known].tolist(), sorted(set(self.labels)))
        return typed

    def truth(self, classes: Array) -> Array | None:
        """As class positions, if the field came with labels that are no audit."""
        label, audit = self.options.label, self.options.audit
        if self.field.find(label) in (None, audit and self.field.find(audit)):
            return None
        truth = label_codes(typed_labels(self.field, label, self.options.unlabelled), classes)
        return truth if (truth >= 0).any() else None

    def moved_columns(self, parts: Sequence[Array], decisions: str | None) -> list[dict[str, float]]:
        """For each part of the field, how far its other columns are from the held-out rows', if by more than chance."""
        options, rng = self.options, np.random.default_rng(self.options.seed)
        roles = [options.label, options.id, options.audit, options.by, decisions, *self.columns]
        taken = {self.held_out.find(name) for name in roles if name}
        names = [name for name in self.held_out.names if name not in taken and self.field.find(name)]
        held_out = self.held_out.take(rng.permutation(len(self.held_out))[:FIELD_SAMPLE])
        kinds = {name: kind for name in names if (kind := _kind(held_out.column(name)))}

        def features(table: Table) -> pa.Table:
            return pa.table({name: kind.convert(table.column(name)) for name, kind in kinds.items()})

        if not kinds:
            return [{} for _ in parts]
        columns = Columns.learn(features(held_out), kinds={name: kind.name for name, kind in kinds.items()})
        before, moved = columns.read(features(held_out)), []
        for rows in parts:
            after = columns.read(features(self.field.take(rng.permutation(rows)[:FIELD_SAMPLE])))
            chance = chance_change(len(before), len(after), len(kinds))
            changes = column_changes(columns, before, after)
            moved.append({each.name: each.change for each in changes if has_moved(each, chance)})
        return moved


def true_labels(table: Table, name: str, unlabelled: str | None, classes: Iterable[str] = ()) -> Array:
    """As typed. Unless the user has said what means no label, one that may do so gets a question."""
    typed = typed_labels(table, name, unlabelled)
    if unlabelled is None:
        refuse_doubtful(table, typed, classes)
    return typed


def _kind(column: Column) -> Number | Category | None:
    """Of a column that varies, and is neither an id, a date nor free text."""
    if not Number.suits(column) and len(column.cells.unique()) > _CATEGORIES:
        return None
    kinds, _ = learn_kinds([column], None, {})
    return kind if isinstance(kind := kinds.get(column.name), Number | Category) else None
