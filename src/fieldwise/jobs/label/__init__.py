"""Label one item at a time while the model learns: what the page of `fieldwise label` does."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import fields, replace
from typing import Any

from fieldwise.errors import InputError
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import KEPT, RECORD, SUMMARY, OtherJobError, read_record
from fieldwise.jobs.label.answers import PageAnswers
from fieldwise.jobs.label.first_labels import as_sheets, n_classes_in_part
from fieldwise.jobs.label.job import Items
from fieldwise.jobs.label.loop import Loop
from fieldwise.jobs.label.table import TableItems
from fieldwise.jobs.label.team import Team
from fieldwise.jobs.label_options import LabelOptions
from fieldwise.jobs.options import MapOptions, RunOptions
from fieldwise.jobs.recorded import restored
from fieldwise.jobs.run import TableJob, table_folder
from fieldwise.jobs.table.cold_start import ColdField
from fieldwise.jobs.training import completed
from fieldwise.tables.class_list import read_class_list
from fieldwise.tables.formats.image_folders import LABEL

_FIXED = ("label", "id", "seed")
_OF_COLUMNS = ("ignore", "show", "category", "use", "text")


@contextmanager
def labelling(options: LabelOptions, listener: Listener) -> Iterator[Loop]:
    """Own a job's folder, and take answers for it until the block ends."""
    job = _of_folder(options) if options.out is None else _of_field(options)
    opened = _table(job, listener) if isinstance(job, RunOptions) else _scene(job, options, listener)
    try:
        with opened as (items, given):
            team = Team.read(job.out)
            team.revoke(options.revoke)
            team.invite(options.team, given.now.consensus.records)
            with closing(Loop(items, given, team, options.target_accuracy)) as loop:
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
        with as_sheets(options) as sheets:
            job = TableJob(replace(options, answers=[*sheets, *options.answers]), folder, ledger, takes_typed=True)
            given = PageAnswers(job, job.learner.descriptions)
        if isinstance(cold := job.learner.start, ColdField):  # no run has said so yet
            for name in cold.typing.left_out.keys() - cold.typing.set_aside:
                listener.note(f"Left out {name!r} ({cold.typing.left_out[name]}). To learn from it, pass --use.")
        yield TableItems(job), given


@contextmanager
def _scene(mapping: MapOptions, options: LabelOptions, listener: Listener) -> Iterator[tuple[Items, PageAnswers]]:
    from fieldwise.jobs.label.scene import SceneItems  # which needs an extra
    from fieldwise.jobs.map.job import open_scene

    listed = read_class_list(path, options.reading.get("encoding")) if (path := options.reading.get("classes")) else {}
    with open_scene(replace(mapping, follow_links=options.follow_links), listener, takes_typed=True) as job:
        given = PageAnswers(job, {})
        for name, description in listed.items():
            given.describe(given.classes.spelled(name), description)
        yield SceneItems(job), given


def _of_folder(options: LabelOptions) -> RunOptions | MapOptions:
    folder = options.source
    folder.stat()
    if not folder.is_dir() or not ((record := read_record(folder / RECORD)).get("job") or (folder / SUMMARY).exists()):
        raise InputError(f"{folder} is no folder of `run` or `map`. To label it from nothing, add --out DIR.")
    if fixed := [name for name in options.reading if name in _FIXED]:
        raise InputError(f"--{fixed[0]} is for a new field, and {folder} has its own. Leave it out.")
    return _with_options(restored(record, folder, answers=options.answers, rename=options.rename), options.reading)


def _with_options(job: RunOptions | MapOptions, given: Mapping[str, Any]) -> RunOptions | MapOptions:
    """Each takes the place of the job's own, but columns are added to those that it names."""
    if other := sorted(given.keys() - {each.name for each in fields(job)} - {"encoding", "classes"}):
        raise InputError(f"--{other[0].replace('_', '-')} is for tables, and {job.out} holds a map. Leave it out.")
    given = {name: value for name, value in given.items() if hasattr(job, name)}
    given |= {name: [*dict.fromkeys([*getattr(job, name), *given[name]])] for name in given.keys() & _OF_COLUMNS}
    return replace(job, **given)


def _of_field(options: LabelOptions) -> RunOptions:
    """A field that has some labels after all is taken as `run` takes one file."""
    assert options.out is not None
    if (options.source / RECORD).exists():
        raise InputError(f"{options.source} is a job's folder, and keeps its own answers. Leave out --out.")
    given = {"label": LABEL, **options.reading, "answers": options.answers, "rename": options.rename}
    job = completed(RunOptions(labelled=options.source, out=options.out, **given), options.source)
    return replace(job, cold=n_classes_in_part(job) < 2)
