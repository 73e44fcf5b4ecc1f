"""The kinds of column, and the one place that gives each column its kind."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.encoders.ngrams import Ngrams
from fieldwise.features.kinds.category import Category
from fieldwise.features.kinds.duration import Duration
from fieldwise.features.kinds.image import Image, why_no_images
from fieldwise.features.kinds.items import Items
from fieldwise.features.kinds.number import Number
from fieldwise.features.kinds.recordings import FEATURES_INSTEAD, why_unread
from fieldwise.features.kinds.text import Text, are_sentences
from fieldwise.features.kinds.timestamp import Timestamp
from fieldwise.features.left_out import EMPTY, UNHELPFUL, UNREAD, why_left_out
from fieldwise.features.screening import helpful, screened_rows

_LOOKED_AT = 20


class Kind(Protocol):
    """How to read one column, as learned from its labelled rows."""

    name: ClassVar[str]

    @property
    def categories(self) -> tuple[Any, ...] | None:
        """What its values stand for, if they are codes."""

    @property
    def width(self) -> int:
        """How many values it gives a row."""

    @classmethod
    def suits(cls, column: Column) -> bool: ...

    @classmethod
    def learn(cls, column: Column, labels: Array | None) -> "Kind": ...

    def notes(self, column: Column) -> tuple[str, ...]:
        """Sentences for the user on what it made of the labelled column."""

    def read(self, column: Column) -> Array:
        """Each row's value, or its row of values, with NaN for missing ones."""

    def convert(self, column: Column) -> Any:
        """A file's column as an array that `read` takes, and whose meaning no longer depends on the file."""


KINDS: dict[str, type[Kind]] = {kind.name: kind for kind in (Image, Number, Timestamp, Duration, Text, Category)}
"""A column is of the first kind that suits it."""


def learn_kinds(
    columns: Sequence[Column], labels: Array | None, stated: Mapping[str, str | None], plain: bool = False
) -> tuple[dict[str, Kind], dict[str, str]]:
    """Each feature's kind, and why each other column is left out.

    A column that is `stated` is a feature unless it is empty: of that kind, or with None of the kind that suits it.
    With `plain`, any other text or images are a feature only if there is none beside them.
    """
    if unknown := [name for name in stated.values() if name is not None and name not in KINDS]:
        raise InputError(f"{unknown[0]!r} is no kind of column. The kinds are {', '.join(map(repr, KINDS))}.")
    kinds, left_out = {}, {}
    for column in columns:
        cells = [] if stated.get(column.name) else column.first_cells(_LOOKED_AT)
        if unread := why_unread(cells, len(cells) / 2):
            if column.name in stated or len(columns) == 1:
                raise InputError(f"The column {column.name!r} is {unread}. {FEATURES_INSTEAD}")
            left_out[column.name] = unread
            continue
        kind = KINDS.get(stated.get(column.name) or "") or next(each for each in KINDS.values() if each.suits(column))
        reason = why_no_images(column, len(columns) == 1) if kind is Image else why_left_out(column, kind.name, labels)
        if reason == EMPTY or (reason and column.name not in stated):
            left_out[column.name] = reason
        else:
            kinds[column.name] = kind.learn(column, labels)
    features = [column for column in columns if column.name in kinds]
    optional = [column for column in features if isinstance(kinds[column.name], Items) and column.name not in stated]
    spare = optional if plain else _unhelpful_texts(optional, features, kinds, labels)
    for column in spare if len(spare) < len(features) else []:
        if isinstance(kinds.pop(column.name), Text) and not why_left_out(column, Category.name, labels):
            kinds[column.name] = Category.learn(column, labels)
        else:
            left_out[column.name] = UNREAD if plain else UNHELPFUL
    return {column.name: kinds[column.name] for column in features if column.name in kinds}, left_out


def _unhelpful_texts(
    optional: list[Column], columns: list[Column], kinds: Mapping[str, Kind], labels: Array | None
) -> list[Column]:
    """They are judged by their n-grams, so that no encoder is fetched for a column that is then left out.

    With no labels to judge by, all stay.
    """
    texts = [column for column in optional if isinstance(kinds[column.name], Text)]
    if not texts or len(columns) == 1 or labels is None:
        return []
    rows = screened_rows(len(labels))
    plain = [column for column in columns if kinds[column.name].width == 1]
    others = np.column_stack([np.empty((len(rows), 0)), *(kinds[each.name].read(each)[rows] for each in plain)])
    vectors = [Text(Ngrams()).encode(column.cells_at(rows)) for column in texts]
    verdicts = helpful(vectors, others, labels[rows], list(map(are_sentences, texts)))
    return [column for column, helps in zip(texts, verdicts, strict=True) if not helps]
