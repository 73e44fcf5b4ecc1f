"""A field's own few labels, if they are too few to learn from. They are then the job's first answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fieldwise.core.inputs.cells import typed_key
from fieldwise.jobs.options import RunOptions
from fieldwise.tables import write_csv
from fieldwise.tables.formats.image_folders import is_image_folder
from fieldwise.tables.labelled import typed_labels
from fieldwise.tables.reading import read_chunks


def n_classes_in_part(options: RunOptions) -> int:
    return len(set(map(typed_key, _labels_of_part(options).values())))


@contextmanager
def as_sheets(options: RunOptions) -> Iterator[list[Path]]:
    """The sheet that gives those answers, if there are any. Images' subfolders may be days or cameras."""
    labels = _labels_of_part(options) if options.cold and not is_image_folder(options.labelled) else {}
    with TemporaryDirectory() as folder:
        sheet = Path(folder, f"labels of {options.labelled.stem}.csv")
        if labels:
            write_csv(sheet, {"fieldwise row": list(labels), options.label: list(labels.values())})
        yield [sheet] * bool(labels)


def _labels_of_part(options: RunOptions) -> dict[int, str]:
    """By row, if some rows of the file have a label and others have none. A full column only ever scores a run."""
    labels, size = dict[int, str](), 0
    for chunk in read_chunks(options.labelled, label=options.label, encoding=options.encoding):
        if not chunk.find(options.label):
            return {}
        typed, size = typed_labels(chunk, options.label, options.unlabelled), size + int((~chunk.is_empty()).sum())
        labels |= dict(zip(chunk.rows[typed.astype(bool)].tolist(), typed[typed.astype(bool)], strict=True))
    return labels if len(labels) < size else {}
