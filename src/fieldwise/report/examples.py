"""Field rows that show what each class looks like, as their text or as thumbnails."""

import base64
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.cells import as_cells
from fieldwise.core.inputs.labels import class_codes
from fieldwise.core.inputs.partitions import take_rows
from fieldwise.report.findings import Findings
from fieldwise.report.pictures import shown_classes

_LOOKED_AT = 2000
_EACH, _CHARACTERS, _SIDE = 3, 160, 144


@dataclass(frozen=True)
class Example:
    name: str
    confidence: float
    rejected: bool
    texts: list[str]
    images: list[str]
    """As data URLs."""


@dataclass(frozen=True)
class ClassExamples:
    """No row is shown twice."""

    name: Any
    typical: list[Example]
    """Of the surer half, the rows nearest to that half's mean vector."""
    doubtful: list[Example]
    """The least confident."""
    unfamiliar: list[Example]
    """The furthest from any labelled row."""


def class_examples(findings: Findings) -> list[ClassExamples]:
    """For each class that some field rows were decided as. None unless the rows have texts or images."""
    if not (findings.show_examples and findings.model.columns_.item_names):
        return []
    field, classes = _Field(findings), findings.model.classes_
    decided = {code: np.flatnonzero(field.codes == code) for code in shown_classes(findings.forecast)}
    return [ClassExamples(classes[code], *field.examples(rows)) for code, rows in decided.items() if len(rows)]


class _Field:
    """Some of the field's rows that have an item."""

    def __init__(self, findings: Findings) -> None:
        self._findings, decisions = findings, findings.decisions
        rows, vectors = self._with_vectors(findings.field)
        self._rows, self._vectors = rows, vectors
        self.codes = class_codes(np.array(as_cells(decisions["decision"])[rows].tolist()), findings.model.classes_)
        self._confidence, self._rejected = (as_cells(decisions[name])[rows] for name in ("confidence", "rejected"))
        known = self._with_vectors(findings.labelled)[1] if len(findings.labelled) else vectors.mean(0, keepdims=True)
        self._familiarity = (vectors @ known.T).max(axis=1, initial=-1)

    def examples(self, rows: Array) -> list[list[Example]]:
        """The typical, doubtful and unfamiliar ones among these rows. Copies of one item count once."""
        rows = rows[np.sort(np.unique(self._vectors[rows], axis=0, return_index=True)[1])]
        by_doubt = rows[np.argsort(self._confidence[rows], kind="stable")]
        surer = by_doubt[len(rows) // 2 :]
        by_centre = surer[np.argsort(-self._vectors[surer] @ self._vectors[surer].mean(axis=0), kind="stable")]
        chosen: list[list[int]] = []
        for order in by_centre, by_doubt, rows[np.argsort(self._familiarity[rows], kind="stable")]:
            unused = [row for row in order.tolist() if not any(row in each for each in chosen)]
            chosen.append(unused[: min(_EACH, max(1, len(rows) // 3))])
        return [list(map(self._example, each)) for each in chosen]

    def _with_vectors(self, X: Any) -> tuple[Array, Array]:
        columns = self._findings.model.columns_
        rows = np.arange(0, len(X), -(-len(X) // _LOOKED_AT))
        values = columns.read(take_rows(X, rows))
        vectors = np.hstack([values[:, columns.vectors[name]] for name in columns.item_names])
        shown = ~(np.isnan(vectors).all(axis=1) | columns.unreadable(values))
        return rows[shown], np.nan_to_num(vectors[shown])

    def _example(self, at: int) -> Example:
        findings, row = self._findings, int(self._rows[at])
        columns = findings.model.columns_
        items = columns.items(findings.field, row)
        texts = [_shortened(item) for item in items.values() if isinstance(item, str)]
        pictures = {name: item for name, item in items.items() if not isinstance(item, str)}
        images = [_data_url(columns.kind_of(name).thumbnail(picture, _SIDE)) for name, picture in pictures.items()]
        name = row + 1 if findings.row_names is None else findings.row_names[row] or ""
        name = name if isinstance(name, str) else f"row {name}"
        return Example(name, float(self._confidence[at]), bool(self._rejected[at]), texts, images)


def _shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS else textwrap.wrap(text[: 2 * _CHARACTERS], _CHARACTERS)[0] + " …"


def _data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
