"""Read a file of labelled rows into features and labels."""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import MISSING_WORDS, category_key, typed_key
from fieldwise.core.inputs.odd_labels import COLLECTIONS, MANY_NUMBERS, are_measurements, first_joined, unlisted
from fieldwise.errors import InputError
from fieldwise.features.notation import parse_number
from fieldwise.limits import MAX_CLASSES
from fieldwise.tables.features import count_missing_marks, missing_notes
from fieldwise.tables.formats.image_folders import FILE, LABEL, image_files, is_image_folder
from fieldwise.tables.names import listed
from fieldwise.tables.reading import gather, read_chunks
from fieldwise.tables.table import Table, cell_text
from fieldwise.tables.text import Source
from fieldwise.tables.typing import Typing

_PLACEHOLDERS = MISSING_WORDS - {"none", "missing"}


@dataclass(frozen=True)
class LabelledTable:
    """The rows of a file that have a label."""

    features: pa.Table
    """Numbers as float64 with NaN for missing values, categories and free text as text, and images as bytes."""
    labels: Array
    """Text as typed. The spellings of one class are merged into its commonest."""
    label: str
    """The label column, as the file spells it."""
    table: Table
    """The same rows with every column, for ids and groups."""
    unlabelled_rows: int
    """How many other rows the file has."""
    left_out: dict[str, str]
    """Why a column is not among the features."""
    merged: dict[str, list[str]]
    """For a class that was spelled in several ways, its other spellings."""
    kinds: dict[str, str]
    """Each feature's kind. Give these to a model, so that the columns are not typed again."""
    set_aside: tuple[str, ...]
    """The columns that an option left out, and no rule."""
    column_notes: tuple[str, ...]

    @classmethod
    def of(
        cls, table: Table, labels: Array, label: str, typing: Typing, unlabelled_rows: int, merged: dict[str, list[str]]
    ) -> "LabelledTable":
        columns = typing.left_out, merged, typing.kind_names, typing.set_aside, typing.notes
        return cls(typing.features(table), labels, label, table, unlabelled_rows, *columns)

    def groups(self, name: str) -> Array:
        """Each row's group as a number, from a column such as the patient. A row with no group is one of its own."""
        texts = self.table.text(name).to_pylist()
        keys = [f"group {category_key(text)}" if text else f"row {i}" for i, text in enumerate(texts)]
        return np.unique(keys, return_inverse=True)[1]

    @property
    def missing_marks(self) -> Counter[str]:
        return count_missing_marks(self.table, self.features)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the user on what was merged, taken as missing or left out."""
        merges = (f"{listed(others, ' and ')} taken as the class {name!r}." for name, others in self.merged.items())
        return (
            *(f"Label {merge}" for merge in merges),
            *missing_notes(self.table.source, self.missing_marks),
            *self.column_notes,
        )


def read_labelled(
    source: Source,
    label: str = LABEL,
    *,
    ignore: Sequence[str] = (),
    roles: Mapping[str, str] | None = None,
    unlabelled: str | None = None,
    category: Sequence[str] = (),
    use: Sequence[str] = (),
    text: Sequence[str] = (),
    encoding: str | None = None,
    typing: Typing | None = None,
) -> LabelledTable:
    """Read the labelled rows of a file, however many others it has. Columns in `ignore` are no features.

    Nor are those in `roles`, which says what each is for, such as "the id". They need not be in this file.
    Those in `category` are categories whatever they hold, and those in `use` are never left out by a rule.
    Those in `text` are free text, and are used whether or not they seem to help. If `category` names the label
    column, labels that look like measurements or like several joined together are classes too. A `typing` that was
    learned from other rows takes the place of these options.

    An empty cell and NaN mean "no label", and so does `unlabelled`. If that is None, a label that may or may not be
    a class, such as `NA` or a lone -1, is an error that asks. Give a model these labels with `unlabelled=None`.
    """
    sizes: list[int] = []
    table = gather(_labelled_rows(read_chunks(source, label=label, encoding=encoding), label, unlabelled, sizes))
    label = table.require(label)
    if is_image_folder(source):
        roles = {FILE: "the id", **(roles or {})}
        if not len(table):
            raise InputError(f"{table.source} has no subfolders. Put the labelled images in one for each class.")
    if not len(table):
        raise InputError(f"{table.source}: no row has a label in column {label!r}. Label a few rows of each class.")
    typed = typed_labels(table, label, unlabelled)
    if unlabelled is None:
        _refuse_placeholders(table, typed)
    labels, merged = merge_spellings(typed)
    if label not in map(table.find, category):
        _refuse_joined(table, typed, (), f"pass --category {label!r}")
        _refuse_measurements(table, label)
    codes = pa.array(labels).dictionary_encode().indices.to_numpy()
    typing = typing or Typing.learn(table, label, codes, ignore, roles or {}, category, use, text)
    return LabelledTable.of(table, labels, label, typing, sum(sizes) - len(table), merged)


def typed_labels(table: Table, label: str, unlabelled: str | None) -> Array:
    """The label column as typed, with None where a row has no label. A list of one is that label."""
    cells = table.text(label).dictionary_encode()
    texts, positions = cells.dictionary.to_pylist(), cells.indices.fill_null(len(cells.dictionary)).to_numpy()
    nothing, labels = category_key(unlabelled or ""), np.full(len(texts) + 1, None)
    for position, cell in enumerate(_with_lists(texts)):
        if isinstance(cell := unlisted(cell), COLLECTIONS):
            raise InputError(
                f"{table.where(int(np.argmax(positions == position)))}: column {label!r} has a list of several "
                f"labels, {texts[position][:60]}. Each row takes one: keep its main label, or empty the cell."
            )
        if (text := (cell_text(cell) or "").strip()) not in ("", "nan", "NaN") and category_key(text) != nothing:
            labels[position] = text
    return labels[positions]


def _with_lists(texts: list[str]) -> list[Any]:
    """The cells, with written lists and records parsed. `[0, 5]` is an interval, unless other lists stand beside it."""
    cells: list[Any] = list(texts)
    for position, text in enumerate(texts):
        if text.startswith(("[", "{")):
            with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                cells[position] = ast.literal_eval(text.replace("' '", "', '"))  # NumPy prints no commas
    is_pair = [isinstance(cell, list) and len(cell) == 2 and set(map(type, cell)) <= {int, float} for cell in cells]
    if sum(isinstance(cell, list) for cell in cells) == sum(is_pair):
        return [text if pair else cell for text, cell, pair in zip(texts, cells, is_pair, strict=True)]
    return cells


def sorted_by_class(folder: Path, classes: Sequence[str]) -> bool:
    """Whether most subfolders of a folder of images are named after these classes."""
    names = {file.relative_to(folder).parts[0] for file in image_files(folder) if file.parent != folder}
    return 2 * sum(name in classes for name in respell(list(names), classes)) > len(names)


def merge_spellings(typed: Array) -> tuple[Array, dict[str, list[str]]]:
    """Labels with one spelling for each class, and the other spellings of each class that had several."""
    spellings = defaultdict(list)
    for text, _ in Counter(typed.tolist()).most_common():
        spellings[typed_key(text)].append(text)
    commonest = {text: texts[0] for texts in spellings.values() for text in texts}
    merged = {texts[0]: texts[1:] for texts in spellings.values() if len(texts) > 1}
    return np.array([commonest[text] for text in typed], dtype=object), merged


def respell(labels: Sequence[str], classes: Sequence[str]) -> list[str]:
    """Labels in the spelling of `classes`, also where a spreadsheet has made 1 of 01. Others stay new classes.

    >>> respell(["cat ", "1", "Owl", "owl"], ["Cat", "01"])
    ['Cat', '01', 'Owl', 'Owl']
    """
    spelled = {typed_key(name): name for name in classes}
    values = {name: parse_number(name, None) for name in classes}
    for text in dict.fromkeys(labels):
        if typed_key(text) not in spelled:
            value = parse_number(text, None)
            equal = [name for name in classes if value is not None and values[name] == value]
            spelled[typed_key(text)] = equal[0] if len(equal) == 1 else text
    return list(map({text: spelled[typed_key(text)] for text in set(labels)}.__getitem__, labels))


def may_be_class(label: str, classes: Sequence[str]) -> bool:
    """A label such as `NA` or -1 is no label, unless it is one of the classes."""
    return label in classes or category_key(label) not in _PLACEHOLDERS | {"-1"}


def refuse_doubtful(table: Table, typed: Array, classes: Iterable[str] = ()) -> None:
    """Ask about a label that is not one of `classes`, and may mean no label or several."""
    classes = list(classes)
    _refuse_placeholders(table, typed, classes)
    _refuse_joined(table, typed, classes, "give it a name of its own")


def _refuse_joined(table: Table, typed: Array, classes: Iterable[str], remedy: str) -> None:
    if joined := first_joined(dict.fromkeys(filter(None, typed.tolist())), classes):
        raise InputError(
            f"{table.where(int(np.argmax(typed == joined)))}: is {joined!r} one class, or a list of several? "
            f"Each row takes one label. If it is a class, {remedy}."
        )


def _refuse_placeholders(table: Table, typed: Array, classes: Iterable[str] = ()) -> None:
    settled = {category_key(name) for name in classes}
    keys = {text: category_key(text) for text in dict.fromkeys(typed.tolist()) if text is not None}
    every = settled | set(keys.values())
    doubtful = _PLACEHOLDERS - ({"-", "--"} if "+" in every else set())
    if len(every) > 2 and {key for key in every if key.startswith("-")} == {"-1"}:
        doubtful |= {"-1"}
    for text, key in keys.items():
        if key in doubtful - settled:
            raise InputError(
                f"{table.where(int(np.argmax(typed == text)))}: is {text!r} a class, or does it mean no label? "
                f"Pass --unlabelled='{text}' for no label, or --unlabelled='' for a class."
            )


def _labelled_rows(chunks: Iterable[Table], label: str, unlabelled: str | None, sizes: list[int]) -> Iterator[Table]:
    """Each chunk's labelled rows. The number of all its rows is added to `sizes`."""
    seen: set[str] = set()
    for chunk in chunks:
        sizes.append(len(chunk))
        typed = typed_labels(chunk, label, unlabelled)
        known = typed.astype(bool)
        seen |= {category_key(text) for text in set(typed[known])}
        if len(seen) > MAX_CLASSES:
            raise InputError(
                f"{chunk.source}: column {label!r} has more values than the limit of {MAX_CLASSES:,} classes. "
                "If they are measurements, bin them into classes."
            )
        yield chunk if known.all() else chunk.take(known)


def _refuse_measurements(table: Table, label: str) -> None:
    cells, unread = table.try_numbers(label)
    if unread.any():
        return
    numbers, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
    mostly_different = 2 * len(numbers) > len(table) and len(numbers) > (2 if (numbers % 1).any() else MANY_NUMBERS)
    if mostly_different or are_measurements(numbers, counts):
        raise InputError(
            f"{table.source}: does column {label!r} hold measurements? It has {len(numbers):,} different numbers in "
            f"{len(table):,} rows. Bin them into classes or, if each is a class, pass --category {label!r}."
        )
