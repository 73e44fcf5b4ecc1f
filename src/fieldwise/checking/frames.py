"""Part the frames that a program gives to `check` into scores and columns that may hold decisions."""

from typing import Any

import narwhals as nw
import numpy as np

from fieldwise.checking.names import names_decisions
from fieldwise.checking.own_decisions import DecisionColumn, could_be_decisions
from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import as_cells
from fieldwise.core.inputs.labels import read_classes, read_labels
from fieldwise.errors import InputError


def part_decisions(held_out: Any, labels: Any, field: Any, decisions: Any) -> tuple[Any, Any, list[DecisionColumn]]:
    """The held-out and field scores alone, and the columns that are or may be the model's decisions."""
    if decisions is not None and not isinstance(decisions, str):
        if not isinstance(decisions, tuple | list) or len(decisions) != 2:
            raise InputError("decisions must be a column's name, or the pair of held-out and field decisions.")
        held_cells, field_cells = (None if side is None else as_cells(side) for side in decisions)
        if field_cells is None:
            raise InputError("The second of the pair of decisions, those in the field, cannot be None.")
        return held_out, field, [DecisionColumn("decisions", held_cells, field_cells, stated=True)]
    held, rows = _columns(held_out), _columns(field)
    classes = read_classes(read_labels(labels, None)[0])
    names = [*_beside_scores(held, classes), *(name for name in rows if name not in held and names_decisions(name))]
    if decisions and decisions not in held | rows:
        raise InputError(f"The scores have no column {decisions!r}. Give frames that do, or the pair of decisions.")
    wanted = names if decisions is None else [decisions] if decisions else []
    others = []
    for name in wanted:
        if decisions or could_be_decisions(name, as_cells((rows | held)[name]), classes):
            held_cells, field_cells = (as_cells(side[name]) if name in side else None for side in (held, rows))
            others.append(DecisionColumn(name, held_cells, field_cells, stated=bool(decisions)))
    return _without(held_out, names + wanted), _without(field, names + wanted), others


def _columns(table: Any) -> dict[str, Any]:
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    return {str(column.name): column for column in frame.iter_columns()} if isinstance(frame, nw.DataFrame) else {}


def _beside_scores(columns: dict[str, Any], classes: Array) -> list[str]:
    """The columns that could be decisions and are no scores. Votes of 0 and 1 could be either."""
    numbers = {name: column.to_numpy() for name, column in columns.items() if column.dtype.is_numeric()}
    found = [name for name, column in columns.items() if could_be_decisions(name, as_cells(column), classes)]
    votes = len(numbers) > 1 and np.ptp(sum(numbers.values())) < 1e-3
    return [name for name in found if name not in numbers] if votes or set(numbers) <= set(found) else found


def _without(table: Any, names: list[str]) -> Any:
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not names or not isinstance(frame, nw.DataFrame):
        return table
    return frame[:, [position for position, name in enumerate(frame.columns) if str(name) not in names]].to_native()
