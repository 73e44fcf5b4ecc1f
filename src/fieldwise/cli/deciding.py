"""Decide a field of any size a chunk at a time, here or on a Dask cluster, and write the decisions in order."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from fieldwise.cli.outputs import COLUMNS
from fieldwise.core.arrays import Array
from fieldwise.core.cells import category_key
from fieldwise.field.classifier import FieldClassifier
from fieldwise.tables.features import count_gaps
from fieldwise.tables.field import FieldFile, FieldRows
from fieldwise.tables.labelled import DOUBTFUL, respell
from fieldwise.tables.names import name_key

_PROBABILITIES = 2**22  # held at a time: a chunk of a narrow file is long, and a model may have many classes


@dataclass(frozen=True)
class Decided:
    """The decisions on one chunk, and what else of it is still needed."""

    rows: Array
    ids: pa.Array | None
    decisions: dict[str, Array]
    marks: Array
    """1 where the row came with a label and was decided rightly, 0 where wrongly, and NaN where it had no label."""
    gaps: Counter[str]

    def moved(self, by: int) -> "Decided":
        return replace(self, rows=self.rows + by)


@dataclass
class Tally:
    """Counts over every decision that was written."""

    rows: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    scored: int = 0
    right: int = 0
    gaps: Counter[str] = field(default_factory=Counter)

    @property
    def accuracy(self) -> float | None:
        return self.right / self.scored if self.scored else None

    def __str__(self) -> str:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.reasons.most_common())
        rejected = f"{self.reasons.total():,} of them rejected ({reasons})" if reasons else "none rejected"
        return f"Decided {self.rows:,} rows, {rejected}."


def decide_rows(model: FieldClassifier, source: FieldFile, rows: FieldRows) -> Decided:
    step = _PROBABILITIES // len(model.classes_)
    table = pa.concat_tables(model.decide(rows.features.slice(start, step)) for start in range(0, len(rows), step))
    decisions = {name: table[name].to_numpy() for name in COLUMNS}
    marks = mark(decisions["decision"], source.labels(rows.table), model.classes_)
    ids = None if source.id is None else rows.table.text(source.id)
    return Decided(rows.table.rows, ids, decisions, marks, count_gaps(rows.table, rows.features))


def decide_field(model: FieldClassifier, source: FieldFile, scheduler: str | None) -> Iterator[Decided]:
    if scheduler is not None:
        from fieldwise.cli.cluster import decide_on_workers

        return decide_on_workers(model, source, scheduler)
    return (decide_rows(model, source, source.read(chunk)) for chunk in source.chunks() if len(chunk))


def mark(decided: Array, labels: Array, classes: Array) -> Array:
    """Score decisions against labels as typed. One such as `NA` or -1 is no label, unless it is a class."""
    marks, known = np.full(len(labels), np.nan), labels.astype(bool)
    if known.any():
        names, typed = [str(name) for name in classes], pa.array(labels[known]).dictionary_encode()
        meant = np.array(respell(typed.dictionary.to_pylist(), names), dtype=object)
        usable = np.array([name in names or category_key(name) not in DOUBTFUL | {"-1"} for name in meant])
        right = meant[typed.indices] == decided[known].astype(str)
        marks[known] = np.where(usable[typed.indices], right, np.nan)
    return marks


def write_decisions(
    write: Callable[[Mapping[str, Any]], None],
    chunks: Iterable[Decided],
    id: str | None,
    answers: Mapping[int, str | None],
    advance: Callable[[int], None],
) -> Tally:
    """Write each chunk as it comes. A row that a person has answered gets that answer, and is not scored."""
    tally, answered_rows = Tally(), np.array(list(answers), np.int64)
    key = "row" if id is None else f"{id} (id)" if name_key(id) in COLUMNS else id
    for chunk in chunks:
        decision, confidence, rejected, reason = (chunk.decisions[name].copy() for name in COLUMNS)
        answered = np.isin(chunk.rows, answered_rows)
        decision[answered] = [answers[row] for row in chunk.rows[answered]]
        confidence[answered], rejected[answered], reason[answered] = 1, False, ""
        columns = dict(zip(COLUMNS, (decision, confidence.round(4), rejected, reason), strict=True))
        write({key: chunk.rows if chunk.ids is None else chunk.ids} | columns)
        marks = chunk.marks[~answered & ~np.isnan(chunk.marks)]
        tally.rows += len(chunk.rows)
        tally.reasons.update(reason[rejected].tolist())
        tally.scored += len(marks)
        tally.right += int(marks.sum())
        tally.gaps += chunk.gaps
        advance(len(chunk.rows))
    return tally
