"""Decide a chunk of rows, score the decisions, and write them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.core.arrays import Array
from fieldwise.core.inputs.partitions import sample_positions
from fieldwise.errors import InputError
from fieldwise.field.predictor import Decider, Predictor
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.scored import Scored
from fieldwise.jobs import Listener
from fieldwise.jobs.folder import DECISIONS, RECORD, SECOND_LOOK, refuse_other_content, refuse_overwrite, writing_files
from fieldwise.jobs.rows.field import FieldFile, FieldRows
from fieldwise.jobs.table.details import with_answers
from fieldwise.jobs.table.shortlist import Shortlist
from fieldwise.tables.features import count_missing_marks
from fieldwise.tables.labelled import may_be_class, respell
from fieldwise.tables.names import name_key

COLUMNS = ("decision", "confidence", "rejected", "reason")
_HEADER = re.compile(",".join(COLUMNS).encode() + rb'($|,"?p_|,column_1,)')
GLANCE = 2000  # random rows of each chunk show what it is like
_SCORES = 200_000  # of one chunk
_PROBABILITIES = 2**22  # held at a time: a chunk of a narrow file is long, and a model may have many classes


@dataclass(frozen=True)
class Decided:
    """The decisions on one chunk, and what else of it is still needed."""

    rows: Array
    ids: pa.Array | None
    table: pa.Table
    """What `decide` gave."""
    marks: Array
    """1 where the row came with a label and was decided rightly, 0 where wrongly, and NaN where it had no label."""
    missing_marks: Counter[str]
    copies: int
    """The rows that are not marked because they repeat labelled rows."""
    strange_columns: set[str]
    glance: pa.Table
    shortlist: Shortlist | None
    details: dict[str, Array]
    scores: Array
    """The probabilities. In a long chunk with more than two classes, only evenly spaced rows have them."""
    scored: Scored | None

    @cached_property
    def decisions(self) -> dict[str, Array]:
        return {name: self.table[name].to_numpy() for name in COLUMNS}

    def moved(self, by: int) -> "Decided":
        return replace(self, rows=self.rows + by, shortlist=self.shortlist and self.shortlist.moved(by))


@dataclass
class Tally:
    """Counts over every decision that was written."""

    rows: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    scored: int = 0
    right: int = 0
    copies: int = 0
    missing_marks: Counter[str] = field(default_factory=Counter)
    strange_columns: set[str] = field(default_factory=set)
    shortlist: Shortlist | None = None
    parts: list[Scored] = field(default_factory=list)

    @property
    def truth(self) -> Scored | None:
        """The model's own decisions, by the labels that came with the field."""
        whole = Scored.joined(self.parts) if self.parts else None
        return whole if whole and whole.labelled.any() else None

    def realised(self, forecast: Forecast) -> dict[str, float]:
        return truth.metrics(forecast.draws.costs, forecast.draws.positive) if (truth := self.truth) else {}

    @property
    def accuracy(self) -> float | None:
        return self.right / self.scored if self.scored else None

    def add(self, decisions: Any) -> Self:
        self.rows += len(decisions["reason"])
        if np.asarray(decisions["rejected"]).any():
            counts = pc.value_counts(pc.filter(decisions["reason"], decisions["rejected"]))
            self.reasons.update({each["values"]: each["counts"] for each in counts.to_pylist()})
        return self

    def score(self, marks: Array) -> Self:
        self.scored, self.right = self.scored + int(np.isfinite(marks).sum()), self.right + int(np.nansum(marks))
        return self

    def scores(self, source: str) -> list[str]:
        accuracy = [f"Accuracy {self.accuracy:.1%}, by {self.scored:,} labels in {source}."] if self.scored else []
        return accuracy + self.notes

    @property
    def notes(self) -> list[str]:
        return [f"Rows that repeat labelled rows ({self.copies:,}) are left out of the score."] if self.copies else []

    def __str__(self) -> str:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.reasons.most_common())
        rejected = f"{self.reasons.total():,} of them rejected ({reasons})" if reasons else "none rejected"
        return f"Decided {self.rows:,} rows, {rejected}."


def decide_rows(model: Decider, source: FieldFile, rows: FieldRows) -> Decided:
    step = _PROBABILITIES // len(model.classes_)
    inputs = rows.inputs
    parts = [inputs.slice(start, step) for start in range(0, len(rows), step)]
    spacing = 1 if len(model.classes_) == 2 else 1 + len(rows) * len(model.classes_) // _SCORES
    tables, scores = zip(
        *((table, _spaced(proba, spacing)) for table, proba in map(model._decide_with_proba, parts)), strict=True
    )
    table = pa.concat_tables(tables).combine_chunks()
    more = [source.details.columns(model, part) for part in parts]
    details = {name: np.concatenate([each[name] for each in more]) for name in more[0]}
    (truth, copies), proba = true_classes(source, rows, model.classes_), np.concatenate(scores)
    marks, scored = np.full(len(rows), np.nan), None
    if truth is not None:
        decided = _positions(table["decision"].chunk(0), model.classes_)
        marks, scored = np.where(truth < 0, np.nan, truth == decided), Scored.of(truth, decided, proba)
    ids = None if source.id is None else rows.table.text(source.id)
    glance = inputs.take(sample_positions(len(rows), GLANCE, 0))
    missing_marks, strange = count_missing_marks(rows.table, rows.features), source.strange_columns(glance)
    shortlist = None
    if source.shortlisted and isinstance(model, Predictor):
        shortlist = Shortlist.of(model, rows, table, source.shortlisted)
    return Decided(
        rows.table.rows, ids, table, marks, missing_marks, copies, strange, glance, shortlist, details, proba, scored
    )


def true_classes(source: FieldFile, rows: FieldRows, classes: Array) -> tuple[Array | None, int]:
    """As from `label_codes`, if the rows came with labels; and how many have none because they repeat labelled rows."""
    if not source.has_labels(rows.table):
        return None, 0
    labels = source.labels(rows.table)
    labels[copies := source.copies(rows.features, labels)] = None
    return label_codes(labels, classes), int(copies.sum())


def label_codes(labels: Array, classes: Array) -> Array:
    """Labels as typed, as class positions: one past the last for a new class, and -1 for none, such as `NA`."""
    names, typed = [str(name) for name in classes], pa.array(labels, pa.string()).dictionary_encode()
    meant = respell(typed.dictionary.to_pylist(), names)
    codes = [
        names.index(name) if name in names else len(names) if name and may_be_class(name, names) else -1
        for name in meant
    ]
    return np.array([*codes, -1])[typed.indices.fill_null(-1).to_numpy()]


def mark(decided: Any, labels: Array, classes: Array) -> Array:
    """Score decisions against labels as typed."""
    truth = label_codes(labels, classes)
    return np.where(truth < 0, np.nan, truth == _positions(decided, classes))


def _positions(decided: Any, classes: Array) -> Array:
    names, said = [str(name) for name in classes], pa.array(decided).dictionary_encode()
    return np.array([names.index(str(name)) for name in said.dictionary.to_pylist()], np.intp)[np.asarray(said.indices)]


def _spaced(proba: Array, spacing: int) -> Array:
    scores = np.full(proba.shape, np.nan, np.float32)
    scores[::spacing] = proba[::spacing]
    return scores


def write_decisions(
    write: Callable[[Mapping[str, Any]], None],
    chunks: Iterable[Decided],
    id: str | None,
    answers: Mapping[int, str | None],
    advance: Callable[[int], None],
) -> Tally:
    """Write each chunk as it comes. A row that a person has answered gets that answer, and is not scored."""
    tally, answered_rows = Tally(), np.array(list(answers), np.int64)
    for chunk in chunks:
        answered = np.isin(chunk.rows, answered_rows)
        decisions = answered_decisions(chunk, answers) if answered.any() else chunk.table
        details = with_answers(chunk.details, answered, [answers[row] for row in chunk.rows[answered]])
        write(decision_columns(id, chunk.rows if chunk.ids is None else chunk.ids, decisions, details))
        tally.strange_columns = chunk.strange_columns & (tally.strange_columns if tally.rows else chunk.strange_columns)
        tally.add(decisions).score(chunk.marks[~answered]).missing_marks += chunk.missing_marks
        tally.copies += chunk.copies
        tally.parts += [chunk.scored] if chunk.scored else []
        if chunk.shortlist:
            tally.shortlist = tally.shortlist.followed_by(chunk.shortlist) if tally.shortlist else chunk.shortlist
        advance(len(chunk.rows))
    return tally


def answered_decisions(chunk: Decided, answers: Mapping[int, str | None]) -> pa.Table:
    decisions, answered = chunk.table, np.isin(chunk.rows, list(answers))
    labels = [answers[row] for row in chunk.rows[answered]]
    given = pa.table([labels, *([value] * len(labels) for value in (1.0, False, ""))], schema=decisions.schema)
    positions = np.where(answered, len(answered) + np.cumsum(answered) - 1, np.arange(len(answered)))
    return pa.concat_tables([decisions, given]).take(positions)


def decision_columns(id: str | None, names: Any, decisions: Any, details: Any = ()) -> dict[str, Any]:
    """The columns of decisions.csv, for rows with these `names`: their ids, or without an `id` their numbers."""
    key = "row" if id is None else f"{id} (id)" if name_key(id) in COLUMNS or id in details else id
    own = {name: decisions[name] for name in COLUMNS} | {"confidence": np.asarray(decisions["confidence"]).round(4)}
    return {key: names} | own | dict(details)


@contextmanager
def decisions_file(out: Path, inputs: Sequence[Path | None], listener: Listener) -> Iterator[Path]:
    """Yield the scratch path for `out`, if that is free or holds earlier decisions that belong to no folder's job."""
    refuse_overwrite(out, inputs)
    if out.suffix.lower() in (".xlsx", ".parquet", ".gz", ".json"):
        raise InputError(f"The decisions are written as CSV, so {out.name} would be misnamed. End it in .csv.")
    if out.name in (DECISIONS, SECOND_LOOK) and (out.parent / RECORD).exists():
        raise InputError(f"{out} belongs to the run in that folder. Choose another --out.")
    refuse_other_content(out, "decisions", lambda start: bool(_HEADER.search(start.splitlines()[0])))
    with writing_files([out], inputs, listener) as (scratch,):
        yield scratch
