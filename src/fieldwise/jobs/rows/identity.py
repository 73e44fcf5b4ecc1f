"""Tell whether a folder's job is this one, perhaps on edited files, and bring its ledger's items to today's rows."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from fieldwise.answers import Ledger, Place
from fieldwise.errors import InputError
from fieldwise.jobs.folder import KEPT, MODEL, SUMMARY, TO_LABEL, Folder, OtherJobError
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.rows.field import FieldFile, FieldRows
from fieldwise.jobs.rows.fingerprints import read_fingerprint
from fieldwise.jobs.table.locating import locate, places_of, row_key
from fieldwise.jobs.table.sheet import Sheet
from fieldwise.tables import read_table
from fieldwise.tables.names import name_key
from fieldwise.tables.reading import source_digests

_SOME_ROWS, _ID = "some field rows", "id column"
_N_ROWS = 100
_STILL_THERE = 0.75  # of the field's rows, or else it is another field


def job_name(options: RunOptions) -> str:
    return f"run {name_key(options.label)}"


def edition_of(*files: Path, label: str = "") -> str:
    """A digest of these files. Releases 0.1 and 0.2 knew a job by that of both its files and its label column."""
    digests = [each for path in files for each in source_digests(path)]
    return hashlib.sha256(" ".join([*digests, name_key(label)]).encode()).hexdigest()


def refuse_other_label(folder: Folder, options: RunOptions) -> None:
    if (folder.present or folder.record) and _recorded_label(folder, options) != name_key(options.label):
        if folder.record:
            raise _other_job(folder)
        raise OtherJobError(
            f"{folder.path} already holds a {folder.present[0]} that is not ours. Choose another --out."
        )


def rows_now(folder: Folder, ledger: Ledger, field: FieldFile, options: RunOptions, edition: str) -> dict[int, int]:
    """The row of each of the ledger's items that the field still has. A field that has lost many rows is refused."""
    if ledger.edition == edition or (ledger.edition is None and _is_unchanged(folder, options)):
        return {item: row for row, item in ledger.items.items()}
    some = [Place(*each) for each in ledger.facts.get(_SOME_ROWS, [])] or list(_on_sheets(folder, field))
    with folder.listener.progress("Finding the rows in the edited field"):
        found = locate(field, [*some, *ledger.places.values()], ledger.facts.get(_ID) == _id_key(field))
    if (
        not some
        or np.mean([bool(now and now.key == was.key) for was, now in zip(some, found, strict=False)]) < _STILL_THERE
    ):
        raise _other_job(folder)
    # Of two items that come to one row, the later was answered while the earlier was thought to be gone.
    by_row = {now.row: item for item, now in zip(ledger.places, found[len(some) :], strict=True) if now}
    return {item: row for row, item in by_row.items()}


def note_field(ledger: Ledger, sample: FieldRows, field: FieldFile) -> None:
    """What `rows_now` will know the field by."""
    some = sample.take(np.unique(np.linspace(0, len(sample) - 1, _N_ROWS).astype(np.intp)))
    ledger.note(_SOME_ROWS, [(each.row, each.id, each.key) for each in places_of(some, field, with_cells=False)])
    ledger.note(_ID, _id_key(field))


def _id_key(field: FieldFile) -> str:
    return name_key(field.id or "")


def _recorded_label(folder: Folder, options: RunOptions) -> str | None:
    if (job := folder.record.get("job", "")).startswith("run "):
        return job.removeprefix("run ")
    with suppress(FileNotFoundError, KeyError, TypeError, ValueError):
        if "options" not in folder.record:
            return name_key(json.loads((folder.path / SUMMARY).read_bytes())["label"]) if job else None
        if (recorded := json.loads(folder.record["options"]))["command"] == "run":
            return name_key(recorded["options"]["label"])
    return name_key(options.label) if _is_unchanged(folder, options) else None


def _is_unchanged(folder: Folder, options: RunOptions) -> bool:
    """Whether a folder that has no ledger is free, or was made from these very files."""
    files = filter(None, [options.labelled, options.field])
    return not (folder.present or folder.record) or folder.record.get("job") == edition_of(*files, label=options.label)


def _on_sheets(folder: Folder, field: FieldFile) -> Iterator[Place]:
    """Without a ledger, the rows on the folder's sheets are all that is known of its field."""
    for name in {KEPT, TO_LABEL}.intersection(folder.present):
        with suppress(InputError):
            table = read_table(folder.path / name, label=field.label, encoding=field.encoding)
            sheet = Sheet(table, np.full(len(table), None), field)
            for row, text in zip(np.nan_to_num(sheet.numbers("row")), sheet.texts("fingerprint"), strict=True):
                yield Place(int(row), None, row_key(field.tag, read_fingerprint(text, field.tag)[1]))


def _other_job(folder: Folder) -> OtherJobError:
    ways = [f" For a new batch, add --after {folder.path}."] * (MODEL in folder.present)
    ways += [f" For the same field rows, add --answers {folder.path / KEPT}."] * (KEPT in folder.present)
    what = "a run on other files or another label column"
    return OtherJobError(f"{folder.path} already holds {what}. Choose another --out.{''.join(ways)}")
