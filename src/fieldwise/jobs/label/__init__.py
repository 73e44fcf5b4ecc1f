"""Label one item at a time while the model learns: what the page of `fieldwise label` does."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import KEPT, RECORD, SUMMARY, OtherJobError, read_record
from fieldwise.jobs.label.answers import PageAnswers
from fieldwise.jobs.label.job import Items
from fieldwise.jobs.label.loop import Loop
from fieldwise.jobs.label.table import TableItems
from fieldwise.jobs.label_options import LabelOptions
from fieldwise.jobs.options import MapOptions, RunOptions
from fieldwise.jobs.recorded import restored
from fieldwise.jobs.run import TableJob, table_folder
from fieldwise.jobs.table.cold_start import is_partly_labelled
from fieldwise.jobs.training import completed
from fieldwise.tables.formats.image_folders import LABEL

_FOR_SHEETS = ("unlabelled", "encoding")


@contextmanager
def labelling(options: LabelOptions, listener: Listener) -> Iterator[Loop]:
    """Own a job's folder, and take answers for it until the block ends."""
    job = _of_folder(options) if options.out is None else _of_field(options)
    opened = _table(job, listener) if isinstance(job, RunOptions) else _scene(job, options.follow_links, listener)
    try:
        with opened as (items, given), closing(Loop(items, given, options.target_accuracy)) as loop:
            yield loop
    except OtherJobError as error:
        if options.out is not None:
            raise
        raise InputError(
            f"The field that {options.source} was made from has changed too much. Start the job again with another "
            f"--out, and add --answers {options.source / KEPT} to keep any answers."
        ) from error


@contextmanager
def _table(options: RunOptions, listener: Listener) -> Iterator[tuple[Items, PageAnswers]]:
    with table_folder(options, listener) as (folder, ledger):
        given = PageAnswers(job := TableJob(options, folder, ledger, takes_typed=True))
        yield TableItems(job), given


@contextmanager
def _scene(options: MapOptions, follow_links: bool, listener: Listener) -> Iterator[tuple[Items, PageAnswers]]:
    from fieldwise.jobs.label.scene import SceneItems  # which needs an extra
    from fieldwise.jobs.map.job import open_scene

    with open_scene(replace(options, follow_links=follow_links), listener, takes_typed=True) as job:
        given = PageAnswers(job)
        yield SceneItems(job), given


def _of_folder(options: LabelOptions) -> RunOptions | MapOptions:
    folder = options.source
    folder.stat()
    if not folder.is_dir() or not ((record := read_record(folder / RECORD)).get("job") or (folder / SUMMARY).exists()):
        raise InputError(f"{folder} is no folder of `run` or `map`. To label it from nothing, add --out DIR.")
    if other := [name for name in options.reading if name not in _FOR_SHEETS]:
        raise InputError(f"--{other[0]} is for a new field, and {folder} has its own. Leave it out.")
    return restored(record, folder, answers=options.answers, rename=options.rename, **options.reading)


def _of_field(options: LabelOptions) -> RunOptions:
    """A field that has some labels after all is taken as `run` takes one file."""
    assert options.out is not None
    if (options.source / RECORD).exists():
        raise InputError(f"{options.source} is a job's folder, and keeps its own answers. Leave out --out.")
    given = {"label": LABEL, **options.reading, "answers": options.answers, "rename": options.rename}
    job = completed(RunOptions(labelled=options.source, out=options.out, **given), options.source)
    return replace(job, cold=not is_partly_labelled(job))
