"""A chain of batches. Outcomes come late, into folders that later batches have passed, so each is visited again."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.answers import LEDGER, Ledger
from fieldwise.field.predictor import Predictor
from fieldwise.jobs.folder import SUMMARY, Folder
from fieldwise.jobs.outcomes.issued import Issued
from fieldwise.report.monitoring.batches import BatchFigures
from fieldwise.sources.history import MOST_BATCHES


def read_summary(folder: Path) -> tuple[str | None, tuple[BatchFigures, ...]]:
    """A run's label column, and the figures of its batches."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        batches = summary.get("batches") or [_only_batch(summary)]
        return str(summary["label"]), tuple(BatchFigures.read(batch, folder.resolve().name) for batch in batches)
    except (FileNotFoundError, AttributeError, KeyError, TypeError, ValueError):
        return None, ()


def seen_from(batches: Sequence[BatchFigures], theirs: Path, ours: Path) -> tuple[BatchFigures, ...]:
    """With the way to each one's folder starting from ours. The folders may then move together."""

    def way(batch: BatchFigures) -> str:
        folder, start = (theirs / (batch.folder or "")).resolve(), ours.resolve()
        return Path(os.path.relpath(folder, start) if folder.anchor == start.anchor else folder).as_posix()

    return tuple(replace(batch, folder=batch.folder and way(batch)) for batch in batches)


def with_outcomes(batch: BatchFigures, issued: Issued) -> BatchFigures:
    """With the forecast that was issued, and what came of it."""
    first, scored = issued.issues[0], issued.scored
    batch = replace(batch, issue=first.key, metrics=first.forecast, outcomes=issued.outcomes_digest)
    return batch.scored(scored, issued.realised, issued.issues[-1].classes) if scored else batch


def refreshed(batches: Sequence[BatchFigures], folder: Path) -> tuple[BatchFigures, ...]:
    """With the outcomes that their folders have now, if those are still there."""

    def now(batch: BatchFigures) -> BatchFigures:
        theirs = read_summary(folder / batch.folder)[1][-1:] if batch.folder else ()
        if not (theirs and theirs[0].outcomes and batch.issue in (theirs[0].issue, "")):
            return batch
        return replace(theirs[0].renamed(batch.renames), name=batch.name, folder=batch.folder, taught=batch.taught)

    return (*batches[:-MOST_BATCHES], *map(now, batches[-MOST_BATCHES:]))


def teach_outcomes(
    model: Predictor, batches: Sequence[BatchFigures], folder: Folder, notes: list[str]
) -> Iterator[BatchFigures]:
    """Let an earlier model remember the outcomes that it has not been told. Yields the batches as they stand then."""
    for batch in batches:
        path = folder.path.resolve() / (batch.folder or "") / LEDGER
        if batch.outcomes == batch.taught or not path.is_file():
            yield batch
            continue
        folder.keep_as_private_as([path])
        with closing(Ledger(path)) as ledger:
            lessons = Issued(ledger).lessons()
        if lessons and set(model.columns_.names) <= set(lessons[0].column_names):
            features, labels = lessons
            labels = np.array([batch.renames.get(label, label) for label in labels], object)
            model._model = model._model.with_batch(model.columns_.read(features), labels)
            notes.append(f"It learns from {np.count_nonzero(labels):,} outcomes of {batch.name!r}.")
        else:
            why = "they are all of one class, or the folder lacks the rows' features"
            notes.append(f"The outcomes of {batch.name!r} do not teach: {why}.")
        yield replace(batch, taught=batch.outcomes)


def _only_batch(summary: Any) -> dict[str, Any]:
    """From a summary of release 0.1."""
    forecast, rows = summary["forecast"], summary["rows"]
    figures = {"name": None, "rows": rows["field"], "answers": rows["answered"], "audited": forecast["audited"]}
    figures |= {"forecast": None, "audit": None} | {"audit" if forecast["audited"] else "forecast": forecast}
    return figures | {"shares": zip(summary["classes"], forecast["shares"], strict=True)}


def outcomes_json(issued: Issued) -> dict[str, Any]:
    if (scored := issued.scored) is None:
        return {"realised": None, "outcomes": None}
    classes = issued.issues[-1].classes
    return {
        "realised": issued.realised,
        "outcomes": {
            "rows": scored.labelled.sum(),
            "by_decision": dict(zip(classes, scored.labelled, strict=True)),
            "confusion": scored.counts[:-2],
            "representative": scored.is_representative,
            "coverage": scored.coverage(classes),
        },
    }
