"""The batches before this one: a model that holds them and their answers, and the figures of each.

They come from an earlier run's folder, which is only read. The new folder keeps a copy for its later rounds.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fieldwise.answers import LEDGER, AnswerFile, Ledger, Place
from fieldwise.answers.merging import Merger
from fieldwise.core.keys import row_keys
from fieldwise.errors import InputError
from fieldwise.forecasting.audit import audited_accuracy
from fieldwise.forecasting.record import Record
from fieldwise.jobs.folder import EARLIER, KEPT, MODEL, RECORD, SUMMARY, TO_LABEL, Folder, read_record
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.outcomes.chain import read_summary, refreshed, seen_from, teach_outcomes
from fieldwise.jobs.pipeline import exported_classes
from fieldwise.jobs.rows.field import FieldFile
from fieldwise.jobs.rows.fingerprints import read_fingerprint, row_hashes
from fieldwise.jobs.table.locating import row_key
from fieldwise.jobs.table.sheet import Sheet
from fieldwise.report.monitoring.batches import BatchFigures, Estimate
from fieldwise.tables.names import listed, name_key

if TYPE_CHECKING:
    from fieldwise.field.classifier import FieldClassifier

LEARNED = "learned"
"""The fact that holds the ledger's digest as it was when the folder's model learned from it."""


@dataclass(frozen=True)
class Earlier:
    model: "FieldClassifier | None" = None
    batches: tuple[BatchFigures, ...] = ()
    notes: tuple[str, ...] = ()
    is_kept: bool = True
    """Whether the job's own folder has this model already."""
    classes: Sequence[str] = ()
    """The model's, as they are called now."""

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
        return cls(_load(folder.path / EARLIER), refreshed(read_summary(folder.path)[1][:-1], folder.path), gone)

    def carried_to(self, model: "FieldClassifier", rename: Mapping[str, str]) -> "Earlier":
        """Let this model remember the batches, whose classes may have other names now."""
        if self.model is None:
            return self
        renames = model.remember(self.model, rename).renamed_
        notes = (f"The earlier batches' class {old!r} is taken as {new!r}." for old, new in renames.items())
        batches = tuple(batch.renamed(renames) for batch in self.batches)
        classes = [renames.get(name, name) for name in self.model.classes_.tolist()]
        return replace(self, batches=batches, notes=(*self.notes, *notes), classes=classes)

    @property
    def record(self) -> Record:
        return [(batch.metrics, batch.realised) for batch in self.batches if batch.is_representative and batch.outcomes]

    @property
    def remarks(self) -> list[str]:
        if not self.batches:
            return list(self.notes)
        count, answers = len(self.batches), sum(batch.answers for batch in self.batches)
        before = f"{count} earlier batches" if count > 1 else f"the batch {self.batches[0].name!r}"
        given = f", which {'were' if count > 1 else 'was'} given {answers:,} answer{'s' * (answers != 1)}"
        return [f"This run follows {before}{given * bool(answers)}.", *self.notes]


def _from_folder(path: Path, options: RunOptions, folder: Folder) -> Earlier:
    if not (path / MODEL).is_file():
        raise InputError(f"--after needs the folder of an earlier run, and {path} holds no {MODEL}.")
    if path.samefile(folder.path):
        raise InputError("--after and --out name the same folder. Give the new batch a folder of its own.")
    label, batches = read_summary(path)
    if label and name_key(label) != name_key(options.label):
        raise InputError(f"{path} holds a run for the label column {label!r}, so its answers are not for this job.")
    folder.keep_as_private_as([path / name for name in (MODEL, SUMMARY, TO_LABEL, LEDGER)])
    notes = [] if batches else [f"{path / SUMMARY} cannot be read, so the report does not show the earlier batches."]
    model, theirs = _load(path / MODEL), Folder(path, (KEPT, TO_LABEL), RECORD, folder.listener)
    theirs.record = read_record(path / RECORD)
    field = FieldFile(path, model.columns_, options.id, options.label, options.unlabelled, options.encoding)
    with closing(Ledger.read(path / LEDGER)) as ledger:
        _take_sheets(theirs, ledger, field, model.classes_.tolist(), notes)
    if ledger.facts.get(LEARNED) != ledger.digest:
        # It forgets its answers, among which there may be the outcomes of a batch that had like rows.
        batches = tuple(replace(batch, taught="") for batch in _retaught(model, ledger, field, batches))
    batches = tuple(teach_outcomes(model, refreshed(seen_from(batches, path, folder.path), folder.path), folder, notes))
    return Earlier(model, batches, tuple(notes), is_kept=False)


def _take_sheets(folder: Folder, ledger: Ledger, field: FieldFile, classes: list[str], notes: list[str]) -> None:
    """What has been typed into that folder's files since its last command. Their rows are on them too."""
    places: dict[int, Place] = {}
    merger = Merger(ledger, classes, lambda rows: [places[row] for row in rows], notes=notes)
    if is_new := ledger.edition is None:
        ledger.move_to("", {}, merger.describe)
    for name in folder.present:
        path = folder.path / name
        if (is_new or folder.is_edited(name)) and len(path.read_bytes().splitlines()) > 1:
            sheet = Sheet.read(path, field).checked(classes)
            rows = np.where(np.isfinite(sheet.numbers("row")), sheet.numbers("row"), -sheet.table.rows).astype(np.int64)
            places |= {place.row: place for place in _places(sheet, rows.tolist())}
            file = AnswerFile(path, sheet.entries(rows), sheet.table.where)
            if name == KEPT:
                merger.take_edits(file, {} if is_new else exported_classes(folder.record))
            elif typed := len(merger.news(file)):
                notes.append(f"The answers that were typed into {path} ({typed:,}) count too.")
                merger.take(file)
    if new := sorted({str(entry.label) for entry in ledger.answers} - set(classes)):
        notes.append(f"They name a class that no labelled row has: {listed(new)}.")


def _places(sheet: Sheet, numbers: list[int]) -> list[Place]:
    """With the features that the sheet shows. An image is known only by its name there, so it gets a key to check."""
    field, echoes = sheet.field, {name: sheet.echo(name) for name in sheet.field.columns.names}
    shown = {
        name: field.columns.kind_of(name).convert(sheet.table.column(echo)) for name, echo in echoes.items() if echo
    }
    if not shown:
        return list(map(Place, numbers))
    hashes = row_hashes(rows := pa.table(shown)).astype(np.int64)
    stated = np.array([read_fingerprint(text, field.tag)[1] for text in sheet.texts("fingerprint")], np.int64)
    if (parted := (hashes != stated) & np.isin(hashes, stated)).any():
        where = sheet.table.where(int(parted.argmax()))
        raise InputError(f"{where}: these are the cells of another line. Were only some columns sorted?")
    lines = zip(numbers, stated.tolist(), rows.to_pylist(), strict=True)
    return [Place(row, None, row_key(field.tag, row_hash), cells) for row, row_hash, cells in lines]


def _retaught(
    model: "FieldClassifier", ledger: Ledger, field: FieldFile, batches: tuple[BatchFigures, ...]
) -> tuple[BatchFigures, ...]:
    """Give the model the ledger's answers in place of its own. Returns the batches' figures as they stand then."""
    answers, learned = ledger.answers, model._model.answers
    labels, places = (
        np.array([entry.label for entry in answers], str),
        [ledger.places[ledger.items[entry.row]] for entry in answers],
    )
    rows = pa.Table.from_pylist([place.cells for place in places])
    if lacking := _lacking(rows, places, field):
        if LEARNED not in ledger.facts and sorted(labels) == sorted(learned.labels):
            return batches
        raise InputError(
            f"{field.source} has answers that its model has not learned, but lacks their rows' column "
            f"{listed(lacking)}. First run that batch again, with --answers for any sheet."
        )
    if batches and answers and not model.sources_:  # the answers do not name their rows' sources
        unseen = ~np.isin(row_keys(model.columns_.read(rows)), learned.keys)
        drawn = (probabilities := np.array([entry.probability or 0.0 for entry in answers]) * unseen) > 0
        if np.sum(drawn & (probabilities < 1)) > batches[-1].audited:
            right = model.predict(rows.filter(drawn)) == labels[drawn]
            audit = Estimate(*audited_accuracy(right, probabilities[drawn], batches[-1].rows))
            batches = (
                *batches[:-1],
                replace(batches[-1], audit=audit, audited=len(right), audit_metrics=audit.as_metrics),
            )
    model.forget().teach(rows, labels)
    return batches and (*batches[:-1], replace(batches[-1], answers=len(answers)))


def _lacking(rows: pa.Table, places: list[Place], field: FieldFile) -> list[str]:
    """The features that some row has lost. An image's file may have gone, or hold another image now."""
    needed = [name for name in field.columns.names if name not in field.columns.optional]
    if absent := [name for name in needed if any(name not in place.cells for place in places)]:
        return absent
    images = [name for name in rows.column_names if pa.types.is_binary(rows[name].type)]
    typed = rows.cast(
        pa.schema(each.with_type(pa.large_binary()) if each.name in images else each for each in rows.schema)
    )
    same = not images or [row_key(field.tag, each) for each in row_hashes(typed).tolist()] == [
        place.key for place in places
    ]
    return [] if same else images


def _load(path: Path) -> "FieldClassifier":
    from fieldwise.field.classifier import load

    return load(path)
