"""Which columns the user's own pipeline reads, as far as its steps show."""

from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.features.column import Column
from fieldwise.features.columns import Columns
from fieldwise.features.kinds.raw_text import RawText
from fieldwise.features.kinds.text import Text
from fieldwise.features.left_out import EMPTY


def parts_of(estimator: Any) -> list[Any]:
    """The estimator and all that it contains, the outer before the inner."""
    return [estimator, *estimator.get_params().values()] if hasattr(estimator, "get_params") else []


def is_piped(estimator: Any) -> bool:
    from sklearn.pipeline import Pipeline

    return any(isinstance(part, Pipeline) for part in parts_of(estimator))


def raw_texts(estimator: Any, columns: list[Column], stated: dict[str, Any]) -> dict[str, bool]:
    """The columns of free text that the pipeline takes as they are, and whether each comes as a list."""
    given, parts = tuple(column.name for column in columns), parts_of(estimator)
    steps = _column_steps(parts)
    readers = {name: step for _, step, selection in steps if step != "drop" for name in _selected(selection, given)[0]}
    if not steps and len(columns) == 1 and any(map(_may_take_text, parts)):
        readers = {given[0]: estimator}

    def is_raw(column: Column) -> bool:
        if column.name in stated:
            return stated[column.name] == Text.name and (len(columns) > 1 or bool(readers))
        return column.name in readers and (takes_documents(readers[column.name]) or Text.suits(column))

    as_list = not steps and len(columns) == 1 and (columns[0].rows is None or takes_documents(estimator))
    return {column.name: as_list for column in columns if is_raw(column)}


def takes_documents(estimator: Any) -> bool:
    """Whether some step wants a list of texts and no table, as scikit-learn's text vectorizers do."""
    from sklearn.utils import get_tags

    tags = (get_tags(part).input_tags for part in parts_of(estimator) if _is_step(part))
    return any(each.string and not each.two_d_array for each in tags)


def takes_table(estimator: Any, columns: Columns) -> bool:
    """Whether it gets the columns as they were given. Vectors come as numbers, even to a pipeline."""
    return is_piped(estimator) and all(isinstance(columns.kind_of(name), RawText) for name in columns.vectors)


def expected_columns(estimator: Any, columns: Columns) -> tuple[str, ...]:
    """The left-out columns that are empty, are dropped by name, or keep the positions of others right.

    The model holds no other cell of a left-out column, so a transformer that would learn from one is refused.
    """
    expected = {name for name, reason in columns.left_out.items() if reason == EMPTY}
    lost = set(columns.left_out) - expected
    for name, transformer, selection in _column_steps(parts_of(estimator)) if lost else []:
        chosen, by_position = _selected(selection, columns.given)
        if transformer != "drop" and (wanted := sorted(lost & chosen)):
            raise InputError(
                f"Your pipeline's step {name!r} reads the column {wanted[0]!r}, which is left out as "
                f"{columns.left_out[wanted[0]]}. Name its kind in `kinds`, or take it out of the step."
            )
        expected |= lost if by_position else lost & chosen
    return tuple(sorted(expected))


def _selected(selection: Any, given: tuple[str, ...]) -> tuple[set[str], bool]:
    """The columns that a transformer selects, unless a function does that, and whether it goes by position."""
    if callable(selection):
        return set(), False
    if isinstance(selection, slice):
        start, stop = selection.start, selection.stop
        if isinstance(start, str) or isinstance(stop, str):
            start, stop = given.index(start) if start in given else 0, given.index(stop) + 1 if stop in given else None
        return set(given[start : stop : selection.step]), True
    keys = np.atleast_1d(selection)
    if keys.dtype.kind == "b":
        keys = np.flatnonzero(keys)
    if keys.dtype.kind in "iu":
        return {given[key] for key in keys if -len(given) <= key < len(given)}, True
    return set(keys.tolist()), False


def _is_step(part: Any) -> bool:
    return hasattr(part, "__sklearn_tags__") and hasattr(part, "transform") and not isinstance(part, type)


def _may_take_text(part: Any) -> bool:
    from sklearn.preprocessing import FunctionTransformer

    is_foreign = hasattr(part, "transform") and not type(part).__module__.startswith("sklearn.")
    return is_foreign or isinstance(part, FunctionTransformer) or takes_documents(part)


def _column_steps(parts: list[Any]) -> list[tuple[str, Any, Any]]:
    from sklearn.compose import ColumnTransformer

    return next((part.transformers for part in parts if isinstance(part, ColumnTransformer)), [])
