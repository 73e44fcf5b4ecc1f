"""Check any model from files of its scores: find the score columns, and say what came of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fieldwise.checking.check import Checked, check_scores
from fieldwise.checking.scores import Scores
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import read_classes
from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.check_columns import decision_candidates, found_columns, given_columns, spread_lists
from fieldwise.jobs.decisions import Tally, decision_columns, decisions_file, mark
from fieldwise.jobs.options import CheckOptions
from fieldwise.jobs.summary import Summary
from fieldwise.jobs.table.outcome import FORECAST_KEYS, json_text
from fieldwise.tables import Table, read_table, write_csv
from fieldwise.tables.costs import read_cost_table
from fieldwise.tables.labelled import merge_spellings, refuse_doubtful, respell, typed_labels
from fieldwise.tables.names import listed

_UNSCORED: dict[str, Any] = {"decision": "", "confidence": 0.0, "rejected": True, "reason": "it has no scores"}


def check_files(options: CheckOptions, listener: Listener) -> Summary:
    """The forecast that counts is for the model's own decisions, unless the corrected ones are written."""
    files = ScoreFiles.read(options)
    scores = files.scores()
    checked = check_scores(
        scores,
        priors=options.priors,
        costs=read_cost_table(options.costs, scores.classes.tolist(), options.encoding) if options.costs else None,
        max_error=options.max_error,
        audit=None if options.audit is None else files.audit_labels(options.audit),
        random_state=options.seed,
    )
    if options.out is not None:
        with decisions_file(options.out, [options.labelled, options.field, options.costs], listener) as scratch:
            write_csv(scratch, files.output(checked))
    forecast = checked.as_given if options.out is None else checked.forecast
    return Summary(files.json(checked) if options.json else files.text(checked), forecast.accuracy)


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
        typed = typed_labels(table, label, unlabelled)
        table, typed = table.take(typed.astype(bool)), typed[typed.astype(bool)]
        if not len(table):
            raise InputError(f"{table.source}: no row has a label in column {label!r}. Held-out rows need theirs.")
        if unlabelled is None:
            refuse_doubtful(table, typed)
        labels, merged = merge_spellings(typed)
        notes = tuple(f"Label {listed(others, ' and ')} taken as {name!r}." for name, others in merged.items())
        if options.score:
            columns = given_columns(table, options.score, read_classes(labels).tolist())
        else:
            roles = [name and table.find(name) for name in (label, id, options.decision)]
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
        taken = [options.label, options.id, options.audit, *self.columns]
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
        typed = typed_labels(self.field, name, self.options.unlabelled)
        known = typed.astype(bool)
        if not known.any():
            raise InputError(f"{self.field.source}: column {name!r} has no labels. Fill it in for a random sample.")
        if self.options.unlabelled is None:
            refuse_doubtful(self.field, typed, set(self.labels))
        typed[known] = respell(typed[known].tolist(), sorted(set(self.labels)))
        return typed

    def text(self, checked: Checked) -> str:
        lines = [f"Scores: {listed(list(self.columns))}.", *self.notes, str(checked)]
        if checked.forecast.needs_labels:
            lines.append(
                "That interval is too wide to act on. Label a random sample of the field, and pass --audit COL."
            )
        if truth := self._truth(checked):
            lines.append(
                f"By {truth['rows']:,} labels in the field file, {truth['as_given']:.1%} of the model's own decisions "
                f"are right, and {truth['accuracy']:.1%} of the corrected ones."
            )
        if out := self.options.out:
            lines.append(f"Decisions: {out} ({checked.decisions['rejected'].sum():,} rejected)")
        return "\n".join(lines)

    def json(self, checked: Checked) -> str:
        forecasts = {"as_given": checked.as_given, "forecast": checked.forecast}
        summary = {
            "classes": checked.classes,
            "rows": {"held_out": len(self.labels), "field": len(self.field)},
            "scores": list(self.columns),
            "held_out_accuracy": checked.held_out_accuracy,
            "decision_column": checked.decision_column,
            "unsupported": checked.unsupported,
            "moved": checked.moved,
            "changed": checked.changed,
            **{name: {key: getattr(each, key) for key in FORECAST_KEYS} for name, each in forecasts.items()},
            "truth": self._truth(checked),
            "notes": [checked.reading, *checked.notes, *self.notes],
        }
        return json_text(summary)

    def _truth(self, checked: Checked) -> dict[str, Any] | None:
        """The real accuracies, if the field came with labels that are no audit."""
        label, audit = self.options.label, self.options.audit
        if self.field.find(label) in (None, audit and self.field.find(audit)):
            return None
        labels = typed_labels(self.field, label, self.options.unlabelled)
        both = checked.own_decisions, checked.decisions["decision"]
        own, corrected = (Tally().score(mark(decided, labels, checked.classes)) for decided in both)
        return {"rows": own.scored, "as_given": own.accuracy, "accuracy": corrected.accuracy} if own.scored else None
