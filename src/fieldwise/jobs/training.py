"""From a job's options to its labelled rows, and to the settings of its model."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from fieldwise.errors import InputError
from fieldwise.jobs.options import Options
from fieldwise.tables import LabelledTable, read_labelled
from fieldwise.tables.costs import read_cost_table
from fieldwise.tables.formats.image_folders import FILE, LABEL, is_image_folder
from fieldwise.tables.names import name_key
from fieldwise.tables.typing import Typing

Given = TypeVar("Given", bound=Options)


def completed(options: Given, field: Path | None = None) -> Given:
    """A folder of images needs no options: its subfolders are the labels, and its files' names the ids."""
    if not (options.label or is_image_folder(options.labelled)):
        raise InputError(f"{options.labelled} is no folder of images, so name the column of its classes with --label.")
    id = options.id or (FILE if field and is_image_folder(field) else None)
    return replace(options, label=options.label or LABEL, id=id)


def read_training(options: Options, ignored_may_be_absent: bool = False, typing: Typing | None = None) -> LabelledTable:
    return read_labelled(
        options.labelled,
        options.label,
        ignore=() if ignored_may_be_absent else options.ignore,
        roles=column_roles(options),
        unlabelled=options.unlabelled,
        category=options.category,
        use=options.use,
        text=options.text,
        encoding=options.encoding,
        typing=typing,
    )


def column_roles(options: Options) -> dict[str, str]:
    """What each column is for that the options make no feature."""
    roles = {name: role for name, role in [(options.id, "the id"), (options.groups, "the row groups")] if name}
    if name_key(options.label) in map(name_key, [*roles, *options.ignore]):
        raise InputError(f"The label column {options.label!r} cannot also be given to --id, --groups or --ignore.")
    return dict.fromkeys(options.ignore, "set aside by an option") | roles


def model_settings(options: Options, labelled: LabelledTable, classes: list[str] | None = None) -> dict[str, Any]:
    """The arguments that `FieldClassifier` and `Tracker` share."""
    costs = options.costs and read_cost_table(options.costs, classes or sorted(set(labelled.labels)), options.encoding)
    given = {name: getattr(options, name) for name in ("priors", "reject_cost", "max_error", "encoder")}
    return given | {"costs": costs, "kinds": labelled.kinds, "unlabelled": None, "random_state": options.seed}
