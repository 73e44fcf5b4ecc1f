"""The batches before this one: a model that holds them and their answers, and the figures of each.

They come from an earlier run's folder, which is only read. The new folder keeps a copy for its later rounds.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.errors import InputError
from fieldwise.field.classifier import FieldClassifier
from fieldwise.forecasting.audit import audited_accuracy
from fieldwise.jobs.field import FieldFile
from fieldwise.jobs.fingerprints import read_fingerprint, row_hashes
from fieldwise.jobs.folder import EARLIER, MODEL, SUMMARY, TO_LABEL, Folder
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.sheet import Sheet
from fieldwise.report.batches import BatchFigures, Estimate
from fieldwise.tables.features import unreadable_notes
from fieldwise.tables.labelled import respell
from fieldwise.tables.names import listed, name_key


@dataclass(frozen=True)
class Earlier:
    model: FieldClassifier | None = None
    batches: tuple[BatchFigures, ...] = ()
    notes: tuple[str, ...] = ()
    is_kept: bool = True
    """Whether the job's own folder has this model already."""

    @classmethod
    def read(cls, options: RunOptions, folder: Folder) -> "Earlier":
        """From `--after` or, if that is not given or has gone, from the job's last round."""
        after, has_copy = options.after, EARLIER in folder.present
        if after is not None and (after.exists() or not has_copy):
            return _from_folder(after, options, folder)
        if not has_copy:
            return cls()
        folder.keep_as_private_as([folder.path / EARLIER])
        gone = (f"{after} has gone, so the copy of it in {folder.path} was used.",) if after else ()
        return cls(FieldClassifier.load(folder.path / EARLIER), _read_summary(folder.path)[1][:-1], gone)

    @property
    def classes(self) -> list[str]:
        return [] if self.model is None else self.model.classes_.tolist()

    @property
    def remarks(self) -> list[str]:
        if not self.batches:
            return list(self.notes)
        count, answers = len(self.batches), sum(batch.answers for batch in self.batches)
        before = (
            f"{count} earlier batches, which were" if count > 1 else f"the batch {self.batches[0].name!r}, which was"
        )
        return [f"This run follows {before} given {answers:,} answer{'s' * (answers != 1)}.", *self.notes]


def _from_folder(path: Path, options: RunOptions, folder: Folder) -> Earlier:
    if not (path / MODEL).is_file():
        raise InputError(f"--after needs the folder of an earlier run, and {path} holds no {MODEL}.")
    if path.samefile(folder.path):
        raise InputError("--after and --out name the same folder. Give the new batch a folder of its own.")
    label, batches = _read_summary(path)
    if label and name_key(label) != name_key(options.label):
        raise InputError(f"{path} holds a run for the label column {label!r}, so its answers are not for this job.")
    folder.keep_as_private_as([path / name for name in (MODEL, SUMMARY, TO_LABEL)])
    notes = () if batches else (f"{path / SUMMARY} cannot be read, so the report does not show the earlier batches.",)
    earlier = Earlier(FieldClassifier.load(path / MODEL), batches, notes, is_kept=False)
    sheet = path / TO_LABEL
    has_rows = sheet.is_file() and len(sheet.read_bytes().splitlines()) > 1
    return _with_sheet(earlier, sheet, options) if has_rows else earlier


def _read_summary(folder: Path) -> tuple[str | None, tuple[BatchFigures, ...]]:
    """A run's label column, and the figures of its batches. Nothing that is learned depends on these."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        batches = summary.get("batches") or [_only_batch(summary)]
        return str(summary["label"]), tuple(BatchFigures.read(batch, folder.resolve().name) for batch in batches)
    except (FileNotFoundError, AttributeError, KeyError, TypeError, ValueError):
        return None, ()


def _only_batch(summary: Any) -> dict[str, Any]:
    """From a summary of release 0.1."""
    forecast, rows = summary["forecast"], summary["rows"]
    figures = {"name": None, "rows": rows["field"], "answers": rows["answered"], "audited": forecast["audited"]}
    figures |= {"forecast": None, "audit": None} | {"audit" if forecast["audited"] else "forecast": forecast}
    return figures | {"shares": zip(summary["classes"], forecast["shares"], strict=True)}


def _with_sheet(earlier: Earlier, path: Path, options: RunOptions) -> Earlier:
    """Teach the answers that were typed into the earlier sheet since its last run. Their rows are on the sheet too."""
    model, batches = earlier.model, earlier.batches
    assert model is not None
    field = FieldFile(path, model.columns_, options.id, options.label, options.unlabelled, options.encoding)
    if not len(sheet := Sheet.read(path, field).checked(earlier.classes)):
        return earlier
    rows, labels = _rows_of(sheet), np.array(respell(sheet.labels.tolist(), earlier.classes))
    if batches:
        last = replace(_audited(batches[-1], model, sheet, rows, labels), answers=batches[-1].answers + len(labels))
        batches = (*batches[:-1], last)
    notes = [f"The answers that were typed into {path} ({len(labels):,}) count too."]
    if new := sorted(set(labels.tolist()) - set(earlier.classes)):
        notes.append(f"They name a class that no labelled row has: {listed(new)}.")
    return replace(earlier, model=model.teach(rows, labels), batches=batches, notes=(*earlier.notes, *notes))


def _rows_of(sheet: Sheet) -> pa.Table:
    """The features as the sheet shows them, since the earlier field may have gone."""
    source, columns = sheet.table.source, sheet.field.columns
    remedy = f"First run that batch again, with --answers {source}."
    echoes = [sheet.echo(name) for name in columns.names]
    if missing := [name for name, echo in zip(columns.names, echoes, strict=True) if not echo]:
        raise InputError(f"{source} has answers, but lacks their rows' column {listed(missing)}. {remedy}")
    cells = (kind.convert(sheet.table.column(str(echo))) for kind, echo in zip(columns.kinds, echoes, strict=True))
    rows = pa.table(dict(zip(columns.names, cells, strict=True)))
    if unreadable_notes(sheet.table, rows, columns):
        raise InputError(f"{source} has answers for images that cannot be read from it. {remedy}")
    shown = row_hashes(rows).astype(np.int64)
    stated = np.array([read_fingerprint(text, sheet.field.tag)[1] for text in sheet.texts("fingerprint")], np.int64)
    if (parted := (shown != stated) & np.isin(shown, stated)).any():
        where = sheet.table.where(int(parted.argmax()))
        raise InputError(f"{where}: these are the cells of another line. Were only some columns sorted?")
    return rows


def _audited(batch: BatchFigures, model: FieldClassifier, sheet: Sheet, rows: pa.Table, labels: Any) -> BatchFigures:
    """With the sheet's audit, if that is the larger. It does not name the rows' sources, which some decisions need."""
    chances = sheet.chances()
    by_lot = chances > 0
    if np.sum(chances < 1) <= batch.audited or model.sources_:
        return batch
    right = model.predict(rows.filter(by_lot)) == labels[by_lot]
    return replace(batch, audit=Estimate(*audited_accuracy(right, chances[by_lot], batch.rows)), audited=len(right))
