"""Find the columns of a model's export that hold its scores, and those that may hold its decisions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.checking.names import class_key, named_columns, names_class, names_decisions, names_score
from fieldwise.checking.own_decisions import DecisionColumn, could_be_decisions
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.labels import read_classes
from fieldwise.errors import InputError
from fieldwise.tables import Table
from fieldwise.tables.labelled import respell, typed_labels
from fieldwise.tables.names import listed

_NAME_THEM = "Name each with --score CLASS=COL, or a single one with --score COL."


def spread_lists(table: Table) -> Table:
    """A column for each class of a list such as `[{"label": "cat", "prob": 0.9}, ...]`, which rows order freely."""
    cells = table.cells
    for column in cells.schema:
        entry = getattr(column.type, "value_type", pa.null())
        parts = {part.name: part.type for part in entry} if pa.types.is_struct(entry) else {}
        score = next(filter(names_score, parts), None)
        if score is None or set(parts) != {"label", score}:
            continue
        lists = cells[column.name].combine_chunks()
        entries, rows = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
        classes = entries.field("label").cast(pa.string()).dictionary_encode(null_encoding="encode")
        scores = np.full((len(classes.dictionary), len(table)), np.nan)
        scores[classes.indices.to_numpy(), rows] = entries.field(score).to_numpy(zero_copy_only=False)
        for name, values in zip(classes.dictionary.to_pylist(), scores, strict=True):
            cells = cells.append_column(f"{column.name}.{name}", pa.array(values, from_pandas=True))
    return replace(table, cells=cells)


def decision_candidates(
    held_out: Table, field: Table, taken: Sequence[str | None], classes: list[str], stated: str | None
) -> list[DecisionColumn]:
    """The stated column, or else all that could hold decisions. Those in `taken` have another role."""

    def cells(table: Table, name: str) -> Array | None:
        if not table.find(name) or not (stated or table.is_plain(name)):
            return None
        try:
            typed = typed_labels(table, name, None)
        except InputError:  # a column of lists
            if stated:
                raise
            return None
        if len(names := [name for name in dict.fromkeys(typed.tolist()) if name]) <= 3 * len(classes):
            for name, meant in zip(names, respell(names, classes), strict=True):
                if name != meant:
                    typed[typed == name] = meant
        return typed

    def is_free(name: str) -> bool:
        return not any(role and table.find(role) == table.find(name) is not None for role in taken for table in tables)

    tables = held_out, field
    if stated == "":
        return []
    if stated is not None:
        if not is_free(stated):
            raise InputError(f"{stated!r} holds labels, scores or ids, and cannot be the model's decisions too.")
        return [DecisionColumn(field.require(stated), cells(held_out, stated), cells(field, stated), stated=True)]
    names = [*held_out.names, *(name for name in field.names if names_decisions(name) and not held_out.find(name))]
    found = []
    for name in filter(is_free, names):
        shown = cells(held_out if held_out.find(name) else field, name)
        if shown is not None and could_be_decisions(name, shown, np.array(classes)):
            found.append(DecisionColumn(name, cells(held_out, name), cells(field, name)))
    return found


def given_columns(table: Table, wanted: Sequence[str], classes: list[str]) -> dict[str, str | None]:
    pairs = [("", "", text) if table.find(text) else text.rpartition("=") for text in wanted]
    names, stated = [table.require(column) for *_, column in pairs], [name.strip() for name, *_ in pairs]
    if len(set(names)) < len(names):
        raise InputError("--score names the same column twice.")
    if all(stated):
        return dict(zip(names, respell(stated, classes), strict=True))
    if len(names) == 1:
        return {names[0]: None}
    ways = [way for way in named_columns(names, classes) if len(way) == len(names)]
    if any(stated) or not ways:
        raise InputError(f"The names {listed(names)} do not tell which class each score is for. {_NAME_THEM}")
    return ways[0]


def found_columns(table: Table, names: list[str], labels: Array) -> dict[str, str | None]:
    """The columns named after the classes, or else the only one with the name of a score, or fractions."""
    classes = read_classes(labels).tolist()
    cells = {name: table.try_numbers(name) for name in names if table.is_plain(name)}
    numbers = {name: values for name, (values, unread) in cells.items() if unread.mean() < 0.5}
    fractional = [name for name, values in numbers.items() if (np.nan_to_num(values) % 1).any()]
    single = list(filter(names_score, numbers)) or list(filter(names_decisions, fractional))
    ways = named_columns(list(numbers), classes)
    ways = [way for way in ways if _add_up(way, numbers, classes)] or [
        way for way in ways if not (single and _may_be_features(way, single))
    ]
    if len(ways) > 1:
        raise InputError(f"{table.source} has several sets of columns that could be the scores. {_NAME_THEM}")
    if ways:
        return _with_unlabelled_classes(table, ways[0], numbers, fractional, classes)
    if len(single) != 1 or len(classes) > 2:
        _refuse_unscored_label(table, [name for name in fractional if not name[-1].isdigit() or not single], labels)
    of_one = [
        name for each in classes for way in named_columns(fractional, [each]) for name in way if way[name] == each
    ]
    single = single or (of_one if len(of_one) == 1 and len(classes) == 2 else fractional) or list(numbers)
    if len(single) != 1:
        raise InputError(f"{table.source} has no score columns named after {listed(classes)}. {_NAME_THEM}")
    return {single[0]: None}


def _add_up(way: dict[str, str], numbers: dict[str, Array], classes: list[str]) -> bool:
    totals = sum(numbers[column] for column, name in way.items() if name in classes)
    return any(np.mean(np.abs(totals / whole - 1) < 0.02) > 0.9 for whole in (1, 100))


def _may_be_features(way: dict[str, str], scores: list[str]) -> bool:
    """Features such as x0 and x1 are named like the scores of the classes 0 and 1."""
    return all(column != name and column not in scores for column, name in way.items()) and any(
        name.isdigit() for name in way.values()
    )


def _with_unlabelled_classes(
    table: Table, way: dict[str, str], numbers: dict[str, Array], fractional: list[str], classes: list[str]
) -> dict[str, str | None]:
    """The labelled classes' columns, and those named alike that complete their probabilities."""
    labelled: dict[str, str | None] = {column: name for column, name in way.items() if name in classes}
    alike = {
        column: name
        for column, name in way.items()
        if column not in labelled and (column in fractional or not names_class(column))
    }
    for whole in (1, 100):
        within = {column: name for column, name in alike.items() if column in fractional or column != name}
        within = {column: name for column, name in within.items() if np.nanmax(numbers[column]) <= whole}
        for columns in (labelled, labelled | within):
            if np.isclose(np.nanmean(sum(numbers[column] for column in columns)), whole, rtol=1e-3):
                return columns
    if doubtful := [column for column, name in alike.items() if column != name]:
        raise InputError(f"{table.source}: is {doubtful[0]!r} the score of a class with no held-out row? {_NAME_THEM}")
    return labelled


def _refuse_unscored_label(table: Table, names: list[str], labels: Array) -> None:
    """Point at a label that has no column, where the commonest have theirs."""
    for way in named_columns(names, [name for name, _ in Counter(labels).most_common(2)])[:1]:
        scored = {class_key(name) for name in way.values()}
        for row, name in enumerate(labels):
            if class_key(name) not in scored:
                raise InputError(f"{table.where(row)}: no score column is named after the label {name!r}.")
