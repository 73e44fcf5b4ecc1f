"""A job that starts from guesses or from the classes' names. Its field types the columns, as it may have no label."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fieldwise.errors import InputError
from fieldwise.guesses.columns import find_guesses, guess_kinds
from fieldwise.guesses.training import names_can_start
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.table.cold_start import labels_of_part, thinned
from fieldwise.jobs.training import column_roles, read_training
from fieldwise.tables import LabelledTable, Table
from fieldwise.tables.labelled import typed_labels
from fieldwise.tables.names import name_key
from fieldwise.tables.reading import read_chunks
from fieldwise.tables.typing import Typing


def without_need_of_labels(options: RunOptions) -> RunOptions:
    """With guesses or a list of classes, one file needs no column of labels. A full one then only scores the run."""
    if options.field or not (options.guess or options.classes):
        return options
    return replace(options, cold=not labels_of_part(options))


@dataclass(frozen=True)
class Guided:
    labelled: LabelledTable
    """It may have no rows."""
    unlabelled: pa.Table
    """A sample of the field, whose replies may name classes that no label does."""
    guesses: dict[str, str | None]

    @classmethod
    def read(cls, options: RunOptions, descriptions: Mapping[str, str]) -> "Guided | None":
        """None if labels alone must start this job."""
        if not (options.guess or (options.cold and descriptions)):
            return None
        field = thinned(read_chunks(options.field or options.labelled, label=options.label, encoding=options.encoding))
        label, roles = field.find(options.label) or options.label, column_roles(options)
        guesses = _guesses(options, field, {label: "the label, unless --label names another"} | roles)
        if options.field:
            other = next(read_chunks(options.labelled, label=label, encoding=options.encoding))
            roles |= {name: "not among the labelled rows" for name in field.names if not other.find(name)}
        stated = options.category, options.use, options.text
        typing = Typing.learn(field, label, None, (), roles, *stated, fixed=guess_kinds(guesses))
        if not (guesses or names_can_start(typing.kinds.values(), descriptions)):
            return None
        if options.cold:
            labelled = LabelledTable.of(field.take(np.arange(0)), np.empty(0, object), label, typing, 0, {})
        else:
            labelled = read_training(options, ignored_may_be_absent=True, typing=typing)
            field = field if options.field else field.take(~typed_labels(field, label, options.unlabelled).astype(bool))
        return cls(labelled, typing.features(field), guesses)


def _guesses(options: RunOptions, field: Table, roles: Mapping[str, str]) -> dict[str, str | None]:
    """Each option is a name or a pattern, perhaps with `=` and the column of its confidence."""
    taken, given = {name_key(name): role for name, role in roles.items()}, {}
    for text in options.guess:
        name, _, confidence = (text, "", "") if field.find(text) else text.partition("=")
        if role := taken.get(name_key(name)):
            raise InputError(f"The column {name!r} cannot hold guesses, as it is {role}.")
        given[field.find(name) or name] = confidence and field.require(confidence)
    free = [name for name in field.names if name_key(name) not in taken]
    return find_guesses({name: confidence or None for name, confidence in given.items()}, free)
