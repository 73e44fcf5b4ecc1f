"""What a job can say beside the decisions: probabilities, explanations, and the labels that are in doubt."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.core.arrays import Array
from fieldwise.core.keys import positions_among
from fieldwise.errors import InputError
from fieldwise.field.predictor import Decider, Predictor
from fieldwise.tables import Table

_PREFIX = "p_"


@dataclass(frozen=True)
class RowNames:
    """What the user calls some rows of a file: their ids, or else their numbers."""

    rows: Array
    ids: Array | None

    @classmethod
    def of(cls, table: Table, id: str | None) -> "RowNames":
        return cls(table.rows, table.text(id).to_numpy(zero_copy_only=False) if id and table.find(id) else None)

    def __call__(self, rows: Array) -> Array:
        return rows if self.ids is None else self.ids[positions_among(rows, self.rows)]


@dataclass(frozen=True)
class Details:
    """The further columns of decisions.csv."""

    probabilities: bool = False
    explain: bool = False
    labelled: RowNames | None = None

    def columns(self, model: Decider, rows: pa.Table) -> dict[str, Array]:
        columns: dict[str, Array] = {}
        if self.probabilities:
            proba = model.predict_proba(rows).round(4)
            columns |= {f"{_PREFIX}{name}": proba[:, code] for code, name in enumerate(model.classes_)}
        if self.explain:
            if not isinstance(model, Predictor):
                raise InputError("--explain needs a model that `run` wrote, and this is a tracker's state.")
            table = model.explain(rows).drop_columns(["decision", "confidence"])
            columns |= {name: self._cells(name, table[name].to_numpy()) for name in table.column_names}
        return columns

    def _cells(self, name: str, cells: Array) -> Array:
        if name.startswith("neighbour"):
            return np.where(cells < 0, np.array(None), self.labelled(cells) if self.labelled else cells)
        return cells.round(4) if name.startswith("effect") else cells


NO_DETAILS = Details()


def with_answers(details: Mapping[str, Array], answered: Array, labels: list[str | None]) -> dict[str, Array]:
    """An answered row's class is certain, and owes nothing to the model."""
    columns = {name: cells.copy() for name, cells in details.items()}
    for name, cells in columns.items():
        cells[answered] = [name == f"{_PREFIX}{label}" for label in labels] if name.startswith(_PREFIX) else None
    return columns


def suspect_columns(suspects: pa.Table, labelled: RowNames, answered: RowNames) -> dict[str, Any]:
    """The columns of suspect_labels.csv. The answers were taught at once, in the order of `answered`.

    An answer that came from an earlier batch has no row here, and is left out.
    """
    here = np.asarray(suspects["row"]) >= 0
    columns = {name: np.array(cells)[here] for name, cells in suspects.to_pydict().items()}
    rows, is_answer = columns["row"].astype(np.int64), np.array([each == "answer" for each in columns["source"]], bool)
    rows[is_answer] = answered.rows[rows[is_answer]]
    ids = np.full(len(rows), None)
    for names, own in (labelled, ~is_answer), (answered, is_answer):
        ids[own] = names(rows[own]) if names.ids is not None else None
    columns |= {"row": rows, "id": ids} | {name: columns[name].round(4) for name in ("probability", "its_probability")}
    return {name: cells for name, cells in columns.items() if name != "id" or answered.ids is not None}
