"""A field's own few labels, if they are too few to learn from. They are then the job's first answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fieldwise.core.inputs.cells import typed_key
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.table.cold_start import labels_of_part
from fieldwise.jobs.table.guided import without_need_of_labels
from fieldwise.tables import write_csv
from fieldwise.tables.formats.image_folders import is_image_folder


def n_classes_in_part(options: RunOptions) -> int:
    return len(set(map(typed_key, labels_of_part(options).values())))


@contextmanager
def as_sheets(options: RunOptions) -> Iterator[list[Path]]:
    """The sheet that gives those answers, if there are any. Images' subfolders may be days or cameras."""
    is_cold = without_need_of_labels(options).cold
    labels = labels_of_part(options) if is_cold and not is_image_folder(options.labelled) else {}
    with TemporaryDirectory() as folder:
        sheet = Path(folder, f"labels of {options.labelled.stem}.csv")
        if labels:
            write_csv(sheet, {"fieldwise row": list(labels), options.label: list(labels.values())})
        yield [sheet] * bool(labels)
