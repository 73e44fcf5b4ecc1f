"""Label one item at a time while the model learns: what the page of `fieldwise label` does."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace

from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.cold_start import is_partly_labelled
from fieldwise.jobs.folder import KEPT, RECORD, SUMMARY, OtherJobError, read_record
from fieldwise.jobs.label.job import Job
from fieldwise.jobs.label.loop import Loop
from fieldwise.jobs.label.table import open_table
from fieldwise.jobs.map import MapOptions
from fieldwise.jobs.options import LabelOptions, RunOptions
from fieldwise.jobs.recorded import restored
from fieldwise.jobs.training import completed
from fieldwise.tables.formats.image_folders import LABEL


@contextmanager
def labelling(options: LabelOptions, listener: Listener) -> Iterator[Loop]:
    """Own a job's folder, and take answers for it until the block ends."""
    try:
        with _opened(options, listener) as job, closing(Loop(job, options.target_accuracy)) as loop:
            yield loop
    except OtherJobError as error:
        if options.out is not None:
            raise
        raise InputError(
            f"The files that {options.source} was made from have changed since. Start the job again with another "
            f"--out, and add --answers {options.source / KEPT} to keep any answers."
        ) from error


def _opened(options: LabelOptions, listener: Listener) -> AbstractContextManager[Job]:
    job = _of_folder(options) if options.out is None else _of_field(options)
    if isinstance(job, RunOptions):
        return open_table(job, listener)
    from fieldwise.jobs.label.scene import open_scene  # which needs an extra

    return open_scene(replace(job, follow_links=options.follow_links), listener)


def _of_folder(options: LabelOptions) -> RunOptions | MapOptions:
    folder = options.source
    folder.stat()
    if not folder.is_dir() or not ((record := read_record(folder / RECORD)).get("job") or (folder / SUMMARY).exists()):
        raise InputError(f"{folder} is no folder of `run` or `map`. To label it from nothing, add --out DIR.")
    if options.reading:
        raise InputError(f"--{next(iter(options.reading))} is for a new field, and {folder} has its own. Leave it out.")
    return restored(record, folder, answers=options.answers)


def _of_field(options: LabelOptions) -> RunOptions:
    """A field that has some labels after all is taken as `run` takes one file."""
    assert options.out is not None
    if (options.source / RECORD).exists():
        raise InputError(f"{options.source} is a job's folder, and keeps its own answers. Leave out --out.")
    given = {"label": LABEL, **options.reading, "answers": options.answers}
    job = completed(RunOptions(labelled=options.source, out=options.out, **given), options.source)
    return replace(job, cold=not is_partly_labelled(job))
