"""Audit one file's hard labels. Without true labels yet, write a random sample of its rows to label."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.checking import audit_table
from fieldwise.checking.hard_labels import LabelAudit, audit_hard_labels
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.inputs.partitions import sample_positions
from fieldwise.errors import InputError
from fieldwise.features.kinds.category import UNKNOWN
from fieldwise.features.kinds.guess import Guess
from fieldwise.guesses.columns import Replies, find_guesses
from fieldwise.jobs import Listener
from fieldwise.jobs.check.files import true_labels
from fieldwise.jobs.folder import writing_files
from fieldwise.jobs.options import CheckOptions
from fieldwise.jobs.rows.fingerprints import fingerprint, row_hashes
from fieldwise.jobs.summary import Summary, json_text
from fieldwise.tables import Table, read_table, write_csv
from fieldwise.tables.labelled import merge_spellings
from fieldwise.tables.names import counting_order, listed
from fieldwise.tables.text import is_pipe

_FOR_SCORES = ("label", "score", "threshold", "priors", "costs", "max_error", "metric", "positive", "by", "report")
_KEY, _USUAL_COLUMN = "fingerprint", "audit"
_WRITERS = {".md": audit_table.markdown, ".tex": audit_table.latex, ".csv": None}


def audit_file(options: CheckOptions, listener: Listener) -> Summary:
    _refuse_other_options(options)
    name = options.audit or _USUAL_COLUMN
    table = read_table(options.labelled, expect=[str(options.decision)], label=name, encoding=options.encoding)
    table, decision = table.take(~table.is_empty()), table.require(str(options.decision))
    if table.find(name) == decision:
        raise InputError("--audit and --decision name the same column. The audit needs true labels of its own.")
    typed = true_labels(table, name, options.unlabelled) if table.find(name) else np.full(len(table), None)
    if not typed.astype(bool).any():
        sheet = _Sheet(options, table, name, decision)
        if not sheet.path.exists():
            return sheet.write(listener)
        typed = sheet.labels()
    known = typed.astype(bool)
    labels, column = merge_spellings(typed[known])[0].astype(str), table.column(decision)
    classes = sorted({*labels.tolist(), *map(str, Replies([column]).classes(labels))}, key=counting_order)
    decided, truth = Guess(tuple(classes)).read(column), np.full(len(table), -1)
    truth[known] = class_codes(labels, np.array(classes))
    if not np.isin(decided, truth[known]).any():
        raise InputError(
            f"No label in {decision!r} is one of the audit's classes, {listed(np.unique(labels).tolist())}."
        )
    codes = np.nan_to_num(decided, nan=-1).astype(np.intp)
    audit = audit_hard_labels(codes, truth, len(classes), options.level, options.seed)
    notes = _notes(known, decided, column.cells_at(np.flatnonzero(decided == UNKNOWN)))
    if options.table:
        _write_table(options.table, audit_table.columns(audit, classes), options.labelled, listener)
    summary = {"classes": classes, **asdict(audit), "method": audit_table.method(audit), "notes": notes}
    text = json_text(summary) if options.json else _text(audit, classes, decision, notes)
    accuracy, least = float(audit.accuracy.value), options.limits.get("accuracy", 0.0)
    return Summary(text, [f"The audited accuracy, {accuracy:.2%}, is under {least:g}."] * (accuracy < least))


def _refuse_other_options(options: CheckOptions) -> None:
    if not options.decision:
        raise InputError("Give HELD_OUT and FIELD to check scores, or one file and --decision COL to audit its labels.")
    if given := [name for name in _FOR_SCORES if getattr(options, name) not in (None, "", ())]:
        option = "prior" if given[0] == "priors" else given[0].replace("_", "-")
        raise InputError(f"--{option} is for scores in two files. With one, name its true labels with --audit COL.")
    if options.limits.keys() - {"accuracy"}:
        raise InputError("An audit of hard labels can be held to an accuracy only. Give --min-accuracy.")
    if options.table and options.table.suffix.lower() not in _WRITERS:
        raise InputError(f"--table writes .md, .tex or .csv, and {options.table.name} is none of them.")
    if options.out and options.out.suffix.lower() != ".csv" and not options.out.exists():
        raise InputError(f"The rows to label are written as CSV, so {options.out.name} would be misnamed.")


def _notes(known: Array, decided: Array, unread: list[str]) -> list[str]:
    notes = []
    if blank := int(np.isnan(decided).sum()):
        notes.append(f"Rows with no label count as wrong: {blank:,}.")
    if unread:
        notes.append(f"Labels that name no class count as wrong: {len(unread):,}, such as {listed(unread[:1])}.")
    if 1 < known.sum() < len(known) - 1 and np.ptp(np.flatnonzero(known)) < known.sum():
        notes.append("The audited rows are next to each other. That is a random sample only if the file is shuffled.")
    return notes


def _text(audit: LabelAudit, classes: list[str], decision: str, notes: list[str]) -> str:
    accuracy = audit.accuracy
    first = (
        f"{accuracy.value:.1%} of the labels in {decision!r} are right ({audit_table.level_of(audit)} interval "
        f"{accuracy.low:.1%} to {accuracy.high:.1%}), by {audit.audited:,} audited rows of {audit.rows:,}."
    )
    table = audit_table.markdown(audit_table.columns(audit, classes))
    return "\n".join([first, *notes, "", table, "", audit_table.method(audit)])


def _write_table(path: Path, columns: dict[str, list[str]], source: Path, listener: Listener) -> None:
    if path.exists() and b"As labelled" not in path.read_bytes()[:1000]:
        raise InputError(f"{path} holds something other than an audit's table. Choose another --table.")
    with writing_files([path], [source], listener) as (scratch,):
        if writer := _WRITERS[path.suffix.lower()]:
            scratch.write_text(writer(columns) + "\n", encoding="utf-8")
        else:
            write_csv(scratch, columns)


class _Sheet:
    """A simple random sample in random order, so any first part of it is one too. It does not show the decisions."""

    def __init__(self, options: CheckOptions, table: Table, name: str, decision: str) -> None:
        if options.out is None and is_pipe(options.labelled):
            raise InputError(f"Column {name!r} has no labels. Name a file for the rows to label with --out.")
        stem = Path(options.labelled.name.removesuffix(".gz")).stem
        self.path = options.out or options.labelled.with_name(f"{stem}_audit.csv")
        self._options, self._table, self._name = options, table, name
        hidden = {decision, table.find(name), table.find(_KEY), *find_guesses([decision], table.names).values()}
        hidden |= {table.require(each) for each in options.ignore}
        self._shown = {each: table.text(each) for each in table.names if each not in hidden and table.is_plain(each)}
        hashes = row_hashes(pa.table(self._shown)) if self._shown else np.zeros(len(table), np.uint64)
        self._key_of = lambda at: f"{table.rows[at]}-{fingerprint('', int(table.rows[at]), int(hashes[at]))}"

    def write(self, listener: Listener) -> Summary:
        rows = sample_positions(len(self._table), self._options.rows, self._options.seed)
        columns: dict[str, Any] = {} if self._table.find("row") else {"row": self._table.rows[rows]}
        columns |= {self._name: [None] * len(rows)} | {name: cells.take(rows) for name, cells in self._shown.items()}
        with writing_files([self.path], [self._options.labelled], listener) as (scratch,):
            write_csv(scratch, columns | {_KEY: list(map(self._key_of, rows))})
        text = (
            f"There is no audit yet, so {len(rows):,} rows were drawn at random into {self.path}. Fill in their true "
            f"classes in its column {self._name!r}, from the top, and give this command again."
        )
        if self._options.is_set:
            raise InputError(text)
        return Summary(json_text({"to_label": str(self.path), "notes": [text]}) if self._options.json else text)

    def labels(self) -> Array:
        """For each of the file's rows."""
        sheet = read_table(self.path, expect=[_KEY], label=self._name, encoding=self._options.encoding)
        if not (sheet.find(_KEY) and sheet.find(self._name)):
            raise InputError(
                f"{self.path} is no sheet with the columns {self._name!r} and {_KEY!r}. Give another --out."
            )
        typed, labels = true_labels(sheet, self._name, self._options.unlabelled), np.full(len(self._table), None)
        if not typed.astype(bool).any():
            raise InputError(f"{self.path} has no label in column {self._name!r} yet. Fill some in, and save the file.")
        for line, key in enumerate(sheet.text(_KEY).to_pylist()):
            number = (key or "").partition("-")[0]
            at = min(int(self._table.rows.searchsorted(int(number) if number.isdecimal() else 0)), len(labels) - 1)
            if typed[line] and key != self._key_of(at):
                raise InputError(
                    f"{sheet.where(line)}: that row of {self._table.source} has changed since it was drawn."
                )
            labels[at] = typed[line] or labels[at]
        return labels
