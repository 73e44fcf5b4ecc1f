"""A run's decisions as they were issued, and the outcomes that came for them later. Both lie in its ledger.

A job that is run again issues its decisions anew, until it has been told a label of its field. From then on the model
has seen some of the truth, and only rows that are added get a new issue.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldwise.answers import Ledger
from fieldwise.core.arrays import Array
from fieldwise.forecasting.forecast import Forecast
from fieldwise.forecasting.metrics import Metric
from fieldwise.forecasting.scored import Scored
from fieldwise.jobs.decisions import Decided
from fieldwise.jobs.rows.field import FieldRows

_ISSUES, _OUTCOMES = "issues", "outcomes"
_SAMPLE_BYTES, _LESSON_ROWS = 2**25, 2000
_OUTCOME_COLUMNS = pa.schema({"issue": pa.int32(), "row": pa.int64(), "outcome": pa.string()})


@dataclass(frozen=True)
class Issue:
    """What goes with one set of decisions."""

    rows: str
    """A digest of the field."""
    classes: list[str]
    costs: list[list[float]]
    positive: int | None
    level: float
    metrics: dict[str, Any]
    """The model's forecast: each one's value, low and high."""

    @classmethod
    def of(cls, rows: str, forecast: Forecast) -> "Issue":
        draws, metrics = forecast.draws, {name: list(vars(each).values()) for name, each in forecast.metrics.items()}
        return cls(
            rows, list(map(str, forecast.classes)), draws.costs.tolist(), draws.positive, forecast.level, metrics
        )

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()[:16]

    @property
    def forecast(self) -> dict[str, Metric]:
        return {name: Metric(*figures) for name, figures in self.metrics.items()}


@dataclass(frozen=True)
class Issued:
    ledger: Ledger

    @property
    def issues(self) -> list[Issue]:
        """Those that count. Of two that hold a row, the earlier does."""
        return [Issue(**each) for each in self.ledger.facts.get(_ISSUES, [])]

    @property
    def outcomes_digest(self) -> str:
        return self.ledger.facts.get(_OUTCOMES, "")

    def adding(self, issue: Issue) -> bool:
        """Whether this is a new issue, whose decisions are to be kept."""
        issues, is_told = self.issues, bool(self.ledger.answers or self.outcomes_digest)
        if any(each.key == issue.key or (is_told and each.rows == issue.rows) for each in issues):
            return False
        self.ledger.note(_ISSUES, [asdict(each) for each in (*issues * is_told, issue)])
        return next(self.ledger.issued(rows=issue.key), None) is None

    def keeping(self, issue: Issue, sample: FieldRows, chunks: Iterable[Decided]) -> Iterator[Decided]:
        """With the features of some rows, by which their outcomes can teach when the field's file has gone."""
        features = sample.features.append_column(" row", pa.array(sample.table.rows))
        some = np.random.default_rng(0).permutation(len(sample))[: len(sample) * _SAMPLE_BYTES // features.nbytes]
        self.ledger.issue(f"sample of {issue.key}", features.take(some))
        for chunk in chunks:
            self.keep(issue, chunk.rows, chunk.ids, chunk.table["decision"], chunk.scores)
            yield chunk

    def keep(self, issue: Issue, rows: Array, ids: Any, decisions: Any, scores: Array) -> None:
        """Of two classes, one's scores tell the other's."""
        columns = {"row": rows, "decision": decisions.dictionary_encode()} | ({} if ids is None else {"id": ids})
        kept = range(len(issue.classes)) if issue.positive is None else [issue.positive]
        self.ledger.issue(issue.key, pa.table(columns | {f"p_{issue.classes[at]}": scores[:, at] for at in kept}))

    @cached_property
    def decisions(self) -> pa.Table:
        """With each one's `issue`, as a position. Without ids, only the last issue's rows can be named."""
        tables: list[pa.Table] = []
        for number, issue in enumerate(self.issues):
            table = pa.concat_tables(self.ledger.issued(rows=issue.key))
            table = table.append_column("issue", pa.array(np.full(len(table), number, np.int32)))
            if not all("id" in each.column_names for each in (table, *tables)):
                tables = []
            for earlier in tables:
                table = table.filter(pc.invert(pc.is_in(table["id"], earlier["id"].combine_chunks())))
            tables.append(table)
        return pa.concat_tables(tables, promote_options="permissive")

    @property
    def outcomes(self) -> Array:
        """For each of the `decisions`, or None. Answers to every row are outcomes too."""
        table, labels = self.decisions, np.full(len(self.decisions), None)
        if len(answers := self.ledger.answers) == len(table) and len(self.issues) == 1:
            labels[:] = [entry.label for entry in answers]
        places = _places(table)  # they rise
        for chunk in self.ledger.issued(rows=_OUTCOMES):
            at = np.searchsorted(places, theirs := _places(chunk)).clip(max=len(places) - 1)
            labels[at[places[at] == theirs]] = chunk["outcome"].to_numpy()[places[at] == theirs]
        return labels

    def add_outcomes(self, positions: Array, labels: Sequence[str] | Array) -> None:
        """For the `decisions` at these positions. A later outcome corrects an earlier one."""
        chunk = pa.table(
            [*self.decisions.select(["issue", "row"]).take(positions).columns, labels], _OUTCOME_COLUMNS.names
        )
        self.ledger.issue(_OUTCOMES, chunk.cast(_OUTCOME_COLUMNS))
        said = f"{self.outcomes_digest} {positions.tolist()} {list(labels)}"
        self.ledger.note(_OUTCOMES, hashlib.sha256(said.encode()).hexdigest()[:16])

    @cached_property
    def scored(self) -> Scored | None:
        """By the last issue's classes."""
        if not (self.issues and (self.outcomes_digest or self.ledger.answers)):
            return None
        if not self.outcomes_digest and len(self.ledger.answers) < len(self.decisions):
            return None
        table, issue, outcomes = self.decisions, self.issues[-1], self.outcomes
        names = [f"p_{name}" for name in issue.classes]
        scores = np.zeros((len(table), len(names)), np.float32)
        for code in (code for code, name in enumerate(names) if name in table.column_names):
            scores[:, code] = table[names[code]].to_numpy()
        if issue.positive is not None:
            scores[:, 1 - issue.positive] = 1 - scores[:, issue.positive]
        truth, decided = (self._codes(each) for each in (pa.array(outcomes, pa.string()), table["decision"]))
        known = decided < len(names)  # a class that answers had named may have been withdrawn since
        return Scored.of(np.where(outcomes.astype(bool), truth, -1)[known], decided[known], scores[known])

    @property
    def realised(self) -> dict[str, float]:
        return self.scored.metrics(np.array(self.issues[-1].costs), self.issues[-1].positive) if self.scored else {}

    def lessons(self) -> tuple[pa.Table, Array] | None:
        """The features of a random sample of the field, and their outcomes or None."""
        if not (self.outcomes_digest and self.scored) or self.scored.has_one_class:
            return None
        if (sample := next(self.ledger.issued(rows=f"sample of {self.issues[0].key}"), None)) is None:
            return None
        own = self.decisions["issue"].to_numpy() == 0
        positions = pc.index_in(sample[" row"], self.decisions["row"].filter(own).combine_chunks())
        labels = np.r_[self.outcomes[own], None][positions.fill_null(-1).to_numpy()]
        known = labels.astype(bool)
        wanted = (known.cumsum() <= _LESSON_ROWS) & (known | (np.arange(len(known)) < _LESSON_ROWS))
        return sample.drop_columns(" row").filter(wanted), labels[wanted]

    def _codes(self, names: Any) -> Array:
        """With renamed classes under the names that they have now."""
        renamed, cells = (
            self.ledger.renamed,
            pa.chunked_array([names]).cast(pa.string()).combine_chunks().dictionary_encode(),
        )
        classes = [renamed.get(name, name) for name in self.issues[-1].classes]
        now = (renamed.get(name, name) for name in cells.dictionary.to_pylist())
        codes = np.array([*(classes.index(name) if name in classes else len(classes) for name in now), -1])
        return codes[cells.indices.fill_null(-1).to_numpy()]


def _places(table: pa.Table) -> Array:
    return table["issue"].to_numpy().astype(np.int64) << 40 | table["row"].to_numpy()
