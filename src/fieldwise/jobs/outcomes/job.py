"""Take in true labels that came late, and score a run's decisions by them, as they were issued."""

import json
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.core.arrays import Array, one_hot
from fieldwise.errors import InputError
from fieldwise.field.predictor import Predictor
from fieldwise.forecasting.forecast import LEVEL
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import DECISIONS, HISTORY, KEPT, MODEL, OF_A_RUN, RECORD, SUMMARY, Folder
from fieldwise.jobs.options import OutcomesOptions
from fieldwise.jobs.outcomes.chain import outcomes_json, read_summary, refreshed, with_outcomes
from fieldwise.jobs.outcomes.issued import Issue, Issued
from fieldwise.jobs.pipeline import own_folder
from fieldwise.jobs.rows.matching import id_keys
from fieldwise.jobs.summary import Summary, json_text
from fieldwise.jobs.watching import broken_limits, metric_table
from fieldwise.report.monitoring.curves import Curves
from fieldwise.report.monitoring.history import write_history
from fieldwise.tables import Table, read_table
from fieldwise.tables.labelled import respell, typed_labels
from fieldwise.tables.names import listed
from fieldwise.tables.reading import read_chunks


def take_outcomes(options: OutcomesOptions, listener: Listener) -> Summary:
    """Only the ledger, summary.json and the history page change."""
    path = options.folder
    if not ((path / RECORD).is_file() and (path / DECISIONS).is_file() and (path / MODEL).is_file()):
        raise InputError(f"{path} is no folder of a `fieldwise run`.")
    with own_folder(path, OF_A_RUN, [options.file], [], listener) as (folder, ledger), ledger.transaction():
        label, batches = read_summary(path)
        if label is None:
            raise InputError(f"{path / SUMMARY} is damaged. Restore it, or give that folder's `run` command again.")
        summary, issued = json.loads((path / SUMMARY).read_bytes()), Issued(ledger)
        if not issued.issues:
            _adopt(folder, issued, summary)
        notes = _take(options, issued, options.label or label, options.id or _id_column(folder))
        assert issued.scored is not None
        issue, limits = issued.issues[-1], {**batches[-1].limits, **(options.min_metric or {})}
        latest = with_outcomes(replace(batches[-1], limits=limits), issued)
        batches = (*refreshed(batches[:-1], path), latest)
        alarms = broken_limits(options.min_metric or {}, latest.metrics, latest.realised)
        metric, positive = summary.get("metric", "accuracy"), issue.positive
        with folder.writing() as stage:
            figures = [*map(asdict, batches[:-1]), asdict(latest) | {"name": None}]
            stage(SUMMARY).write_text(json_text(summary | outcomes_json(issued) | {"batches": figures}) + "\n", "utf-8")
            name = None if positive is None else issue.classes[positive]
            curves = Curves.of(name, positive, None, issued.scored, np.array(issue.costs))
            write_history(stage(HISTORY), batches, metric, name, issue.level, curves)
            ledger.commit()
    table = metric_table(latest.metrics if latest.is_representative else {}, latest.realised, metric, issue.level, name)
    lines = [*notes, f"The true figures are for the decisions as they were issued. {latest.coverage}"]
    return Summary("\n".join([*lines, "", *table, "", f"History  {path / HISTORY}"]), alarms)


def _take(options: OutcomesOptions, issued: Issued, label: str, id: str) -> list[str]:
    """Add the file's outcomes that are new. Returns sentences on that."""
    table = read_table(options.file, expect=[id], label=label, encoding=options.encoding)
    typed = typed_labels(table, label, None)
    known = typed.astype(bool)
    for each in options.unlabelled:
        known &= typed_labels(table, label, each).astype(bool)
    table, typed = table.take(known), typed[known]
    if not len(table):
        raise InputError(f"{table.source} has no outcome in column {label!r}.")
    found = _positions(table, table.require(id), issued.decisions)
    if not (ours := found >= 0).any():
        raise InputError(f"No {id!r} in {table.source} names a row of {options.folder}. Is it for another batch?")
    table, positions, before = table.take(ours), found[ours], issued.outcomes
    classes = {*issued.issues[-1].classes, *issued.ledger.history.former_names, *before[before.astype(bool)]}
    labels = _classes(table, typed[ours], sorted(classes | set(options.new_class)))
    (after := before.copy())[positions] = labels
    if (differs := after[positions] != labels).any():
        line = int(differs.argmax())
        both = f"{labels[line]!r} and {after[positions[line]]!r}"
        raise InputError(f"{table.where(line)}: {id} {table.text(id)[line]} has two outcomes, {both}. Keep one.")
    if len(changed := np.flatnonzero(after != before)) or not issued.outcomes_digest:
        issued.add_outcomes(changed, after[changed])
    corrected = int(before[changed].astype(bool).sum())
    notes = [f"Took {len(changed) - corrected:,} new outcomes{f', and corrected {corrected:,}' * bool(corrected)}."]
    return notes + [f"Lines that name no row of this batch ({np.sum(~ours):,}) were passed over."] * (not ours.all())


def _positions(table: Table, id: str, decisions: pa.Table) -> Array:
    """Each line's place among the decisions, or -1. An id may be as a spreadsheet has changed it."""
    given, own = table.text(id), decisions["id" if "id" in decisions.column_names else "row"].cast(pa.string())
    positions = np.full(len(given), -1)
    for theirs, ours in (given, own), (id_keys(given), id_keys(own)):
        if len(lines := np.flatnonzero(positions < 0)):
            first, last = (pc.index_in(theirs.take(lines), each, skip_nulls=True) for each in (ours, ours[::-1]))
            positions[lines] = first = first.fill_null(-1).to_numpy()
            if (shared := (first >= 0) & (first + last.fill_null(0).to_numpy() != len(own) - 1)).any():
                line = int(lines[shared.argmax()])
                raise InputError(
                    f"{table.where(line)}: several rows of the batch have the {id} {given[line]}. Remove that line."
                )
    return positions


def _classes(table: Table, typed: Array, classes: list[str]) -> Array:
    """A column of outcomes often holds states that are none yet, so no other text becomes a class unasked."""
    cells = pa.array(typed).dictionary_encode()
    names, codes = np.array(respell(cells.dictionary.to_pylist(), classes), object), cells.indices.to_numpy()
    if (strange := ~np.isin(names, classes)[codes]).any():
        name = names[codes[line := int(strange.argmax())]]
        raise InputError(
            f"{table.where(line)}: {name!r} is none of the classes {listed(classes)}. If it means that there is no "
            "outcome yet, pass it to --unlabelled. If it is a class, pass it to --new-class."
        )
    return names[codes]


def _id_column(folder: Folder) -> str:
    """The decisions' first column names their rows."""
    return next(read_chunks(folder.path / DECISIONS)).names[0].removesuffix(" (id)")


def _adopt(folder: Folder, issued: Issued, summary: dict[str, Any]) -> None:
    """The decisions of release 0.1 or 0.2 are in their file alone. Its answered rows are not the model's."""
    table, model = read_table(folder.path / DECISIONS), Predictor.load(folder.path / MODEL)
    if folder.record.get(DECISIONS) and folder.is_edited(DECISIONS):
        raise InputError(f"{table.source} was edited, and is the only record of the decisions. Restore it.")
    if summary["rows"]["answered"]:
        table = table.take(~np.isin(table.rows, read_table(folder.path / KEPT).numbers("row")))
    classes, forecast, policy = list(map(str, model.classes_)), summary["forecast"], model._policy
    metrics = {"accuracy": [forecast["accuracy"], *forecast["interval"]]}
    issue = Issue("", classes, policy.costs.tolist(), policy.positive, LEVEL, metrics)
    decisions, confidence = pa.array(respell(table.text("decision").to_pylist(), classes)), table.numbers("confidence")
    chosen = one_hot(pc.index_in(decisions, pa.array(classes)).to_numpy(), len(classes))
    scores = np.abs(1 - chosen - confidence[:, None]) if len(classes) == 2 else chosen * np.nan
    issued.adding(issue)
    issued.keep(issue, table.rows, table.text(table.names[0]), decisions, scores.astype(np.float32))
