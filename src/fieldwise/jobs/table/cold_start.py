"""A job that begins with no labels. The field itself types the columns, and answers stand in for labelled rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fieldwise.answers import Entry
from fieldwise.errors import InputError
from fieldwise.features.columns import Columns
from fieldwise.jobs.options import RunOptions
from fieldwise.jobs.rows.field import FieldFile
from fieldwise.jobs.table.known import KnownField
from fieldwise.jobs.training import column_roles
from fieldwise.tables import LabelledTable, Table
from fieldwise.tables.formats.image_folders import is_image_folder
from fieldwise.tables.labelled import typed_labels
from fieldwise.tables.reading import read_chunks
from fieldwise.tables.table import join
from fieldwise.tables.typing import Typing

_TYPED_ROWS = 4000  # at most, and at least half as many


@dataclass(frozen=True)
class ColdField:
    field: FieldFile
    typing: Typing

    @classmethod
    def read(cls, options: RunOptions) -> "ColdField":
        source = options.labelled
        table = thinned(read_chunks(source, label=options.label, encoding=options.encoding))
        label, stated = table.find(options.label) or options.label, (options.category, options.use, options.text)
        typing = Typing.learn(table, label, None, (), column_roles(options), *stated)
        columns = Columns.learn(typing.features(table), None, typing.kind_names, options.encoder)
        named = options.id, label, options.unlabelled, options.encoding
        return cls(
            FieldFile(source, columns, *named, scored=not is_image_folder(source), groups=options.groups), typing
        )

    def labelled(self, known: KnownField) -> LabelledTable:
        """The audit's rows are left out, so that they can still test the model."""
        if not names_two_classes(known.answers):
            raise InputError("The answers do not name two classes yet, so there is nothing to learn. Label more.")
        asked = np.flatnonzero([entry.probability is None for entry in known.answers])
        labels = np.array(list(known.labels.values()), object)[asked]
        return LabelledTable.of(known.answered.table.take(asked), labels, str(self.field.label), self.typing, 0, {})


def labels_of_part(options: RunOptions) -> dict[int, str]:
    """By row, if some rows of the file have a label and others have none. A full column only ever scores a run."""
    labels, size = dict[int, str](), 0
    for chunk in read_chunks(options.labelled, label=options.label, encoding=options.encoding):
        if not chunk.find(options.label):
            return {}
        typed, size = typed_labels(chunk, options.label, options.unlabelled), size + int((~chunk.is_empty()).sum())
        labels |= dict(zip(chunk.rows[typed.astype(bool)].tolist(), typed[typed.astype(bool)], strict=True))
    return labels if len(labels) < size else {}


def names_two_classes(answers: Sequence[Entry]) -> bool:
    return len({entry.label for entry in answers if entry.probability is None}) > 1


def thinned(chunks: Iterable[Table]) -> Table:
    """Every so many rows, from the whole length of the file."""
    kept: list[Table] = []
    step = 1
    for chunk in chunks:
        kept = [join([*kept, chunk.take((chunk.rows - 1) % step == 0)])]
        while len(kept[0]) > _TYPED_ROWS:
            step *= 2
            kept = [kept[0].take((kept[0].rows - 1) % step == 0)]
    return kept[0]
